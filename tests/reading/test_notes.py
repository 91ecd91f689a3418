import pandas as pd

import veilgrid


def test_an_inspections_notes_read_as_text_in_a_notebook():
    found = veilgrid.inspect(pd.DataFrame({"location": ["40.75, -73.98"] * 3}))
    assert found.notes
    assert repr(found.notes) == repr([str(note) for note in found.notes])
