"""The byte forms of what a store keeps. All are plain little-endian numbers: nothing is pickled."""

import zlib

import numpy as np
import safetensors.numpy

from veilgrid.core.arrays import Array, Bools, Ints
from veilgrid.core.privacy.measurements import Measurements
from veilgrid.core.space import quadtree

_CORRECTION_STEPS = 1024  # in a noise scale


def pack_measurements(measured: Measurements) -> bytes:
    """Corrections, if there are any, follow in a second stream."""
    steps, noisy = np.diff(measured.nodes, prepend=0), measured.noisy.astype(np.int64)
    scale_bits = measured.scale.astype(np.float64).view(np.int64)
    packed = _pack_columns(np.stack([_fold(steps), _fold(noisy), scale_bits, measured.final]))
    if measured.correction is None or not measured.correction.any():
        return packed
    steps = np.rint(_CORRECTION_STEPS * measured.correction / measured.scale)
    return packed + _pack_columns(steps[None])


def unpack_measurements(packed: bytes) -> Measurements:
    (steps, noisy, scale_bits, final), rest = _unpack_columns(packed, 4)
    scale = scale_bits.view("<f8")
    correction = _unpack_columns(rest, 1)[0][0] * scale / _CORRECTION_STEPS if rest else None
    return Measurements(_unfold(steps).cumsum(), _unfold(noisy), scale, final.astype(bool), correction)


def pack_raster(counts: Ints) -> bytes:
    cells = np.flatnonzero(counts)
    return _pack_columns(np.stack([np.diff(cells, prepend=0), counts.ravel()[cells]]))


def unpack_raster(packed: bytes, side: int) -> Ints:
    (steps, counts), _ = _unpack_columns(packed, 2)
    raster = np.zeros(side * side, np.int64)
    raster[steps.cumsum()] = counts
    return raster.reshape(side, side)


def pack_levels(levels: Ints) -> bytes:
    return _pack_columns(_fold(np.diff(levels.ravel()[quadtree.z_cells(len(levels))], prepend=0))[None])


def unpack_levels(packed: bytes, side: int) -> Ints:
    (steps,), _ = _unpack_columns(packed, 1)
    return _unfold(steps).cumsum()[quadtree.z_order(side)]


def pack_mask(mask: Bools) -> bytes:
    return zlib.compress(np.packbits(mask).tobytes())


def unpack_mask(packed: bytes, side: int) -> Bools:
    return np.unpackbits(np.frombuffer(zlib.decompress(packed), np.uint8)).astype(bool).reshape(side, side)


def pack_state(state: dict[str, Array]) -> bytes:
    # safetensors writes an array's memory as it lies, whatever its strides.
    arrays = {name: np.asarray(array, order="C") for name, array in state.items()}
    return zlib.compress(safetensors.numpy.save(arrays), 1)


def unpack_state(packed: bytes) -> dict[str, Array]:
    return {name: array.copy() for name, array in safetensors.numpy.load(zlib.decompress(packed)).items()}


def _pack_columns(columns: Array) -> bytes:
    """Compresses 64-bit columns byte plane by byte plane, so that constant high bytes cost nothing."""
    planes = columns.astype("<i8").view(np.uint8).reshape(len(columns), -1, 8).transpose(0, 2, 1)
    return zlib.compress(planes.tobytes())


def _unpack_columns(packed: bytes, count: int) -> tuple[Array, bytes]:
    """The columns, and the bytes that follow them."""
    stream = zlib.decompressobj()
    body = stream.decompress(packed)
    if not stream.eof:
        raise zlib.error("The stream is cut short.")
    planes = np.frombuffer(body, np.uint8).reshape(count, 8, -1)
    return planes.transpose(0, 2, 1).copy().view("<i8")[:, :, 0], stream.unused_data


def _fold(numbers: Ints) -> Ints:
    """0, -1, 1, -2... become 0, 1, 2, 3..., whose high bytes are zero."""
    return (numbers << 1) ^ (numbers >> 63)


def _unfold(folded: Ints) -> Ints:
    return (folded.view("<u8") >> 1).astype(np.int64) ^ -(folded & 1)
