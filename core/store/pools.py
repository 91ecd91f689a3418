"""A pool as a store keeps it."""

import json
from dataclasses import asdict, replace
from typing import NamedTuple

from veilgrid.core.answers.belief import Belief
from veilgrid.core.answers.pool import Pool, ScaleUp
from veilgrid.core.answers.texture import Texture
from veilgrid.core.arrays import Bools
from veilgrid.core.privacy.measurements import Measurements
from veilgrid.core.space import quadtree
from veilgrid.core.store.packing import pack_levels, pack_measurements, unpack_levels


class PackedPool(NamedTuple):
    """`facts` are JSON. The rest is the survey, if there is one: as measured, as estimated, and raked."""

    facts: str
    measurements: bytes | None = None
    survey: bytes | None = None
    texture: bytes | None = None

    @classmethod
    def of(cls, pool: Pool, measurements: Measurements | None) -> "PackedPool":
        facts = {"periods": pool.periods, "scale_up": pool.scale_up and asdict(pool.scale_up)}
        if not (pool.texture and measurements):
            return cls(json.dumps(facts))
        survey = pool.texture.survey
        parts = pack_measurements(measurements), survey.to_bytes(), pack_levels(pool.texture.levels)
        return cls(json.dumps(facts | {"zoom": survey.zoom}), *parts)

    def unpacked(self, side: int, support: Bools | None, *, with_survey: bool = True) -> Pool:
        facts, texture = json.loads(self.facts), None
        if with_survey and self.survey and self.texture:
            zoom = facts["zoom"]
            usable = None if support is None else quadtree.refined(support, zoom)
            survey = replace(Belief.from_bytes(self.survey, side * zoom, usable), zoom=zoom)
            texture = Texture(survey, unpack_levels(self.texture, side))
        return Pool(facts["periods"], texture, facts["scale_up"] and ScaleUp(**facts["scale_up"]))
