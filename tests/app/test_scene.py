"""What a redraw sends, and what the browser makes of it."""

import numpy as np
import pytest
from browsing import expect, serve
from gestures import camera
from page_support import place_of_pixel, status_of
from store_support import EXACT, publish, rows_at

import veilgrid
from veilgrid.core.estimation import merging
from veilgrid.core.space.grid import Grid
from veilgrid.core.space.partition import Partition
from veilgrid.core.viewing.views import Panel, Scale
from veilgrid.ui.scene import Ground, Scene

FINE = Grid(2, 48, 2.15, 48.1, 1024)


@pytest.mark.parametrize("rows_a_cell", [0.01, 3])
def test_two_maps_of_the_finest_grid_are_under_a_megabyte_even_with_noise_in_every_cell(rows_a_cell):
    random = np.random.default_rng(0)
    truth = random.poisson(rows_a_cell, (FINE.side, FINE.side))
    scale, merged = Scale.fitting(truth, FINE.cell_km2), Partition.from_nodes(merging.merge(truth), FINE.side)
    views = [
        scale.smoothed(truth),
        scale.regions(merged, merged.totals(truth), "Count", {}),
        scale.cells(truth + random.laplace(0, 1, truth.shape), "Noisy count"),
        scale.cells(rows_a_cell * random.lognormal(0, 0.5, truth.shape), "Estimate"),
    ]
    for view in views:
        scene = Scene.of(FINE, [Panel("one", view)] * 2, ground=Ground(footprint=truth), height="")
        assert len(scene.redraw()) < 1_000_000


def test_tooltips_give_each_cells_own_number_on_the_finest_grid(visit, tmp_path):
    """Their numbers are fetched in blocks, so the places lie in different ones."""
    path, places = tmp_path / "fine.veilgrid", {(500.5, 500.5): 1234, (520.5, 530.5): 77}
    lon, lat = FINE.unproject(*np.repeat(list(places), list(places.values()), axis=0).T)
    rows = rows_at("2024-03-04 00:30", lon, lat)
    publish(path, rows, bounds=FINE.bounds, grid=FINE.side, epsilon=EXACT, end="2024-03-04T01:00")
    regions = veilgrid.regions(path)
    with serve(path) as url:
        user = visit(f"{url}?camera=0.5_0.5_4_0_0", token=None)
        tooltip = user.page.get_by_role("tooltip").locator("b").first
        for view in "Estimate", "Noisy counts":
            user.press(view)
            camera(user)
            middle = np.array(user.at(0.5, 0.5))
            origin, step = (np.array(FINE.project(*place_of_pixel(user, *middle + by))) for by in (0, 1))
            for cell in places:
                user.page.mouse.move(*middle + (cell - origin) / (step - origin))
                box = FINE.to_rectangles([[*np.floor(cell), *np.ceil(cell)]])
                count = veilgrid.query(path, box).estimate[0]
                if view == "Noisy counts":
                    (count,) = regions.cx[
                        box[0, 0] + 1e-6 : box[0, 2] - 1e-6, box[0, 1] + 1e-6 : box[0, 3] - 1e-6
                    ].noisy_count
                expect(tooltip).to_have_text(f"{count:,.0f}" if count >= 100 else f"{count:.2g}")
        shelf, part = next(asked for asked in reversed(user.requests) if "/noisy-" in asked).split("/")[-2:]
        assert status_of(url, path=f"/assets/{shelf}/{part}") == 200
        assert status_of(url, path=f"/assets/{shelf[::-1]}/{part}") == 404
