"""A store's releases as maps and answers that say what they are. All visitors share it."""

from collections.abc import Sequence
from functools import partial
from typing import Any

from veilgrid.core.store.published import meaning
from veilgrid.core.viewing.brush import Stretch, Timetable
from veilgrid.core.viewing.drawing import Shape
from veilgrid.core.viewing.inquiry import Source
from veilgrid.core.viewing.releases import ESTIMATE, NOISY, Releases, discreetly
from veilgrid.core.viewing.summed import as_sum, scale_for
from veilgrid.core.viewing.views import Panel
from veilgrid.core.viewing.visit import MAX_VISITOR_SHAPES, Layout, Visit
from veilgrid.core.wording import counted


class Edition:
    """A key is that of a view: the estimate, or the noisy counts alone."""

    def __init__(self, releases: Releases, districts: Sequence[Shape] = ()) -> None:
        self.releases, store, sums = releases, releases.store, releases.sums(NOISY)
        self.timetable = Timetable(sums.starts, sums.ends, store.timezone, store.parameters.period)
        self._layout = partial(Layout, store.grid, store.support)
        self._districts = self._layout(len(districts))

    def visit(self) -> Visit:
        return Visit(self._layout(MAX_VISITOR_SHAPES), self._districts, discreetly)

    def source(self, key: str) -> Source:
        sums = self.releases.sums(key)
        about = f"{sums.basis}, at ε = {self.releases.protection.epsilon:g}"
        return Source(sums, sums.answers, sums.each, about, partial(self._columns, key))

    def panel(self, key: str, stretch: Stretch) -> Panel:
        scale = scale_for(stretch, self.releases.scale)
        if stretch.is_sum:
            density = self.releases.sums(key).density(stretch.periods)
            view = scale.cells(density, "Estimate" if key == ESTIMATE else "Noisy count")
            how = "Each period's noisy counts, spread over its own regions."
        elif key == ESTIMATE:
            view = scale.cells(self.releases.period(stretch.first, key).density, "Estimate")
        else:
            period = self.releases.period(stretch.first, key)
            view = scale.regions(period.partition, period.measured.noisy, "Noisy count", {})
            how = f"{counted(len(period.partition), 'region')}, each counted with noise."
        if key == ESTIMATE:
            how = "Noisy counts, combined with a forecast from earlier releases."
        return self.captioned(Panel(key, view, how), key, stretch)

    def captioned(self, panel: Panel, key: str, stretch: Stretch) -> Panel:
        facts = self.meaning(key, stretch)
        note = f"{panel.note} {facts['Counts']} {facts['Privacy']}"
        return as_sum(panel._replace(note=note, badge=facts["Basis"].rstrip(".")), stretch)

    def meaning(self, key: str, stretch: Stretch) -> dict[str, str]:
        """What the numbers are, in sentences by heading."""
        protection, rows = self.releases.protection, self.releases.periods.iloc[stretch.periods]
        counts = f"The numbers are of {protection.counted_rows}."
        if self.releases.period(int(stretch.periods[-1]), key).sites:
            counts += " A zone or station counts wholly at one point."
        if outages := int(rows.outage.sum()):
            counts += (
                f" Rows were missing in {counted(outages, 'period') if stretch.is_sum else 'this period'}."
            )
        privacy = f"{protection.promise}."
        if (most := int(rows.releases.max())) > 1:
            again = "Some periods were released up to" if stretch.is_sum else "This period was released"
            privacy += f" {again} {most} times, for ε = {protection.charge(most):g} in all."
        when = f"{stretch} ({self.timetable.timezone})" + f". {stretch.gap}" * bool(stretch.gap)
        return {
            "Counts": counts,
            "Sum of" if stretch.is_sum else "Period": when,
            "Privacy": privacy,
            "Basis": f"{self.releases.sums(key).basis.capitalize()}.",
        }

    def _columns(self, key: str, stretch: Stretch) -> dict[str, Any]:
        rows, when = self.releases.periods.iloc[stretch.periods], stretch.columns()
        if not stretch.is_sum:
            when = {"period": when["start"], "period_end": when["end"]}
        about = meaning(self.releases.protection, self.releases.sums(key).basis, rows.releases.max())
        return when | {"outage": rows.outage.any()} | about
