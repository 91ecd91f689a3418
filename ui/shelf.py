"""Where a session's map fetches the parts of its scene. The address is secret, and goes with the session."""

import secrets
from weakref import WeakValueDictionary

from starlette.requests import Request
from starlette.responses import Response

from veilgrid.ui.scene import Parts, pack

_shelves: WeakValueDictionary[str, "Shelf"] = WeakValueDictionary()


class Shelf:
    def __init__(self) -> None:
        self.secret = secrets.token_urlsafe(24)
        self.parts: Parts = {}
        _shelves[self.secret] = self


def serve_part(request: Request) -> Response:
    shelf = _shelves.get(request.path_params["shelf"])
    make = shelf.parts.get(request.path_params["part"]) if shelf else None
    headers = {"Cache-Control": "no-store", "Content-Encoding": "identity"}
    return Response(make and pack(make()), 200 if make else 404, headers, "application/octet-stream")
