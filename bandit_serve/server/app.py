"""The routes."""

from collections.abc import AsyncIterator, Callable, Collection
from contextlib import asynccontextmanager
from pathlib import Path
from typing import Annotated, Any

from bandit_serve.errors import NotFound, needing

with needing("serve"):
    from anyio import CapacityLimiter, to_thread
    from fastapi import APIRouter, Depends, FastAPI, Query, Request, Response
    from fastapi.exceptions import RequestValidationError
    from fastapi.middleware.cors import CORSMiddleware
    from fastapi.responses import FileResponse, JSONResponse
    from fastapi.staticfiles import StaticFiles
    from fastapi_offline import FastAPIOffline

from bandit_serve.recommender import MAX_SLOTS, Recommender
from bandit_serve.server import bodies
from bandit_serve.server.access import MAX_BODY, MAX_UPLOAD, Access
from bandit_serve.server.background import Learning

STATIC = Path(__file__).with_name("static")
PAGE_HEADERS = {"Content-Security-Policy": "default-src 'self'; frame-ancestors 'none'"}
DESCRIPTION = (
    f"A request may hold {MAX_BODY >> 20} MiB, or {MAX_UPLOAD >> 20} MiB with a picture; "
    f"{bodies.MAX_CANDIDATES:,} candidates; and {MAX_SLOTS} slots."
)


def create_app(
    shop: Recommender, token: str | None = None, origins: Collection[str] = ()
) -> FastAPI:
    """While the app runs, the shop learns in the background. It is closed with the app.

    Args:
        token: What every request but a health check must then carry.
        origins: Sites, such as "https://shop.example", whose pages may rank and reward.
    """
    learning = Learning(shop)

    @asynccontextmanager
    async def lifespan(_: FastAPI) -> AsyncIterator[None]:
        learning.start()
        yield
        learning.stop()
        shop.close()

    app = FastAPIOffline(
        title="bandit-serve", description=DESCRIPTION, lifespan=lifespan, redoc_url=None
    )
    app.include_router(_for_programs(shop, learning))
    app.include_router(_for_people(shop))
    app.mount("/static", StaticFiles(directory=STATIC))
    for kind, status in {NotFound: 404, ValueError: 422, OSError: 503}.items():
        app.add_exception_handler(kind, _answer_with(status))
    app.add_exception_handler(RequestValidationError, _name_the_field)
    app.add_middleware(Access, token=token, origins=origins)
    if origins:
        methods, headers = ["GET", "POST"], ["Authorization"]
        app.add_middleware(CORSMiddleware, list(origins), methods, headers)
    return app


def _for_programs(shop: Recommender, learning: Learning) -> APIRouter:
    routes = APIRouter()
    one_at_a_time = CapacityLimiter(1)  # What waits for the learner must not use up the threads.

    @routes.post("/rank", response_model=bodies.RankResponse)
    def rank(asked: bodies.RankRequest | None = None) -> Response:
        """Fill a page. Each propensity is the chance that its item had of its slot."""
        page = shop.rank(asked.visitor, asked.candidates, asked.slots) if asked else shop.rank()
        return JSONResponse(page._asdict())

    @routes.post("/reward", response_model=bodies.RewardResponse)
    def reward(given: bodies.RewardRequest) -> Response:
        """Record what an item on a page earned. Sending it again is harmless."""
        return JSONResponse({"status": shop.reward(given.id, given.item, given.value)})

    @routes.put("/items/{id:path}", openapi_extra={"requestBody": {"content": bodies.ITEM_BODIES}})
    async def add(
        id: str, fields: Annotated[dict[str, Any], Depends(bodies.read_item)]
    ) -> dict[str, str]:
        """Add or change an item. If the body is the picture itself, the fields go in the query."""
        if fields.pop("id", id) != id:
            raise ValueError("the id in the body is not the one in the address")
        await to_thread.run_sync(lambda: shop.add(id, **fields), limiter=one_at_a_time)
        return {"id": id}

    @routes.delete("/items/{id:path}")
    def retire(id: str) -> dict[str, str]:
        """Stop showing an item."""
        shop.retire(id)
        return {"id": id}

    @routes.get("/picture", response_class=Response)
    def picture(id: str) -> Response:
        """An item's picture, as a small JPEG."""
        return Response(shop.picture(id), media_type="image/jpeg")

    @routes.get("/stats", response_model=list[dict[str, Any]])
    def stats() -> Response:
        """For each item, what has been learnt of it."""
        return JSONResponse(shop.stats())

    @routes.post("/learn")
    async def learn(asked: bodies.LearnRequest | None = None) -> dict[str, int]:
        """Learn now. The server does so by itself about once a second."""
        pages = asked.pages if asked else []
        return {"pages": await to_thread.run_sync(shop.learn, pages, limiter=one_at_a_time)}

    @routes.get("/health")
    def health() -> dict[str, str]:
        """It fails with 503 if the ledger cannot be reached, or if learning fails."""
        try:
            shop.check()
        except OSError:  # Anyone may ask, so the cause stays in the server's log.
            raise OSError("the ledger cannot be reached") from None
        if learning.failure:
            raise OSError("learning fails; see the server's log")
        return {"status": "ok"}

    return routes


def _for_people(shop: Recommender) -> APIRouter:
    routes = APIRouter(include_in_schema=False)

    @routes.get("/")
    def dashboard() -> Response:
        return FileResponse(STATIC / "dashboard.html", headers=PAGE_HEADERS)

    @routes.get("/try")
    def try_it() -> Response:
        return FileResponse(STATIC / "try.html", headers=PAGE_HEADERS)

    @routes.get("/overview")
    def overview(most: Annotated[int, Query(ge=1, le=5000)] = 60, best: bool = False) -> Response:
        return JSONResponse(shop.overview(most, best))

    return routes


def _answer_with(status: int) -> Callable[[Request, Exception], Response]:
    return lambda _, error: JSONResponse({"detail": _printable(str(error))}, status)


def _name_the_field(_: Request, error: Any) -> Response:
    """FastAPI's own answer repeats the input, which may be large or no valid JSON."""
    first = error.errors()[0]
    place = ".".join(map(str, first["loc"][1:])) or "the body"
    return JSONResponse({"detail": _printable(f"{place[:80]}: {first['msg']}")}, 422)


def _printable(text: str) -> str:
    return text.encode(errors="replace").decode()
