"""The map component and the widgets that pages share."""

from typing import Any

# How `veilgrid app` passes its arguments to the server.
OPEN_VARIABLE = "VEILGRID_OPEN"
BROWSER_VARIABLE = "VEILGRID_BROWSER"
TILES_VARIABLE = "VEILGRID_TILES"
TOKEN_VARIABLE = "VEILGRID_TOKEN"
NO_TILES = "none"
GIVEN_DISTRICTS: list[Any] = []  # shapes, too large for a variable. The server runs in the same process
