"""What requests and responses hold."""

import base64
import json
from typing import Annotated, Any

from fastapi import Request
from pydantic import BaseModel, ConfigDict, Field

from bandit_serve.ledger.pages import Outcome
from bandit_serve.recommender import MAX_SLOTS

MAX_CANDIDATES = 10_000


class _Request(BaseModel):
    model_config = ConfigDict(extra="forbid", coerce_numbers_to_str=True)


class RankRequest(_Request):
    visitor: Annotated[dict[str, Any] | None, Field(examples=[{"country": "de"}])] = None
    candidates: Annotated[list[str] | None, Field(max_length=MAX_CANDIDATES, examples=[None])] = (
        None
    )
    slots: Annotated[int, Field(ge=1, le=MAX_SLOTS, strict=True)] = 1


class RankResponse(BaseModel):
    id: str
    items: list[str]
    propensities: list[float]


class RewardRequest(_Request):
    id: str = Field(description="The page's id.")
    item: str
    value: float = Field(1.0, allow_inf_nan=False)


class RewardResponse(BaseModel):
    status: Outcome


class LearnRequest(_Request):
    pages: list[str] = Field([], max_length=100, description="Their wait ends now.")


_FILE = {"type": "string", "format": "binary"}
ITEM_BODIES = {
    "application/json": {
        "schema": {
            "type": "object",
            "properties": {"picture": {"type": "string", "contentEncoding": "base64"}},
            "additionalProperties": True,
        }
    },
    "multipart/form-data": {"schema": {"type": "object", "properties": {"picture": _FILE}}},
    "image/*": {"schema": _FILE},
}


async def read_item(request: Request) -> dict[str, Any]:
    """An item's fields, from the query and the body. Its `picture`, if it has one, is bytes."""
    fields: dict[str, Any] = dict(request.query_params)
    kind = request.headers.get("content-type", "").partition(";")[0].strip().lower()
    if kind == "multipart/form-data":
        async with request.form(max_files=1) as form:
            for name, part in form.items():
                fields[name] = part if isinstance(part, str) else await part.read()
    elif (body := await request.body()).lstrip()[:1] == b"{" or (
        body and kind == "application/json"
    ):
        fields |= _from_json(body)
    elif body:
        fields["picture"] = body
    if not isinstance(fields.get("picture"), bytes | None):
        raise ValueError("send the picture's bytes, not a path or an address")
    return fields


def _from_json(body: bytes) -> dict[str, Any]:
    try:
        fields = json.loads(body)
    except RecursionError:
        fields = None
    if not isinstance(fields, dict):
        raise ValueError("an item must be an object of plain fields")
    if isinstance(text := fields.get("picture"), str):
        try:
            fields["picture"] = base64.b64decode("".join(text.split()), validate=True)
        except ValueError:
            raise ValueError(
                "picture must be its bytes in base64, not a path or an address"
            ) from None
    return fields
