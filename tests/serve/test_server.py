import base64
import time

import pytest
from fastapi.testclient import TestClient

from bandit_serve import demo
from bandit_serve.server import background, command
from bandit_serve.server.app import create_app

SITE = "https://shop.example"


@pytest.fixture
def connect(open_shop):
    def to(shop=None, **options):
        return TestClient(
            create_app(shop or open_shop(), **options), base_url="http://localhost:8000"
        )

    return to


def test_a_page_is_ranked_rewarded_and_learnt_in_the_background(connect, monkeypatch, open_shop):
    monkeypatch.setattr(background, "PAUSE", 0.01)
    with connect(open_shop(wait=0.2)) as client:
        asked = {"visitor": {"country": "de"}, "candidates": ["hat", "cap"], "slots": 2}
        page = client.post("/rank", json=asked).json()
        assert (sorted(page["items"]), page["propensities"]) == (["cap", "hat"], [0.5, 0.5])
        answer = client.post("/reward", json={"id": page["id"], "item": "cap", "value": 3})
        assert answer.json()["status"] in ("counted", "late")
        for _ in range(2000):
            if (cap := client.get("/stats").json()[1])["impressions"]:
                break
            time.sleep(0.01)
        assert (cap["id"], cap["impressions"], cap["reward"] + 3 * cap["late"]) == ("cap", 1, 3)
        assert client.get("/health").json() == {"status": "ok"}
        assert "/items/{id}" in client.get("/openapi.json").json()["paths"]
        assert "://" not in client.get("/docs").text


def test_pictures_are_uploaded_as_bytes_and_never_named(connect, open_shop, photos):
    client = connect(open_shop(photos, agent="beta-ts"))
    red = (photos / "red.png").read_bytes()
    for name, body in {
        "raw/1": {"content": red},
        "json": {"json": {"picture": base64.b64encode(red).decode()}},
        "form": {"files": {"picture": red}},
    }.items():
        assert client.put(f"/items/{name}", **body).json() == {"id": name}
        stored, same = (client.get("/picture", params={"id": i}).content for i in (name, "red.png"))
        assert stored == same
    path = {"picture": str(photos / "red.png")}
    for body in ({"json": path}, {"params": path}, {"data": path, "files": {"other": b""}}):
        assert "not a path" in client.put("/items/path", **body).json()["detail"]
    assert client.delete("/items/raw/1").status_code == 200
    assert [item["id"] for item in client.get("/stats").json() if not item["live"]] == ["raw/1"]


def test_mistakes_and_limits_get_a_status_and_a_cause(connect):
    client = connect()

    def chunks():
        yield from [b" " * 2**16] * 17

    as_json = {"headers": {"Content-Type": "application/json"}}
    for status, cause, answer in [
        (404, "no item 'coat'", client.post("/rank", json={"candidates": ["coat"]})),
        (404, "no page", client.post("/reward", json={"id": "1", "item": "hat"})),
        (404, "no item", client.delete("/items/coat")),
        (422, "slots", client.post("/rank", json={"slots": 101})),
        (422, "at most 10000", client.post("/rank", json={"candidates": ["hat"] * 10_001})),
        (422, "vistor", client.post("/rank", json={"vistor": {}})),
        (
            422,
            "finite",
            client.post("/reward", content='{"id":"1","item":"a","value":NaN}', **as_json),
        ),
        (422, "surrogates", client.post("/rank", content=r'{"visitor":{"a":"\ud800"}}', **as_json)),
        (422, "no field 'self'", client.put("/items/coat", json={"self": 1})),
        (413, "Too Large", client.post("/rank", content=b" " * (2**20 + 1))),
        (413, "Too Large", client.post("/rank", content=chunks(), **as_json)),
        (413, "Too Large", client.put("/items/coat", content=b"0" * (2**24 + 1))),
    ]:
        assert (answer.status_code, cause in answer.text) == (status, True), answer.text


@pytest.mark.parametrize(
    ("request_line", "headers", "status"),
    [
        ("POST /rank", {"Origin": "http://localhost:8000"}, 200),
        ("POST /rank", {"Origin": SITE, "Sec-Fetch-Site": "cross-site"}, 200),
        ("POST /rank", {"Origin": "https://other.example"}, 403),
        ("POST /rank", {"Origin": "http://localhost:9000", "Sec-Fetch-Site": "same-site"}, 403),
        ("POST /rank", {"Origin": "null"}, 403),
        ("DELETE /items/hat", {"Origin": SITE}, 403),
        ("GET /stats", {"Sec-Fetch-Site": "cross-site", "Sec-Fetch-Dest": "script"}, 403),
        ("GET /stats", {"Host": "other.example:8000", "Sec-Fetch-Site": "same-origin"}, 403),
        ("GET /", {"Sec-Fetch-Site": "cross-site", "Sec-Fetch-Dest": "document"}, 200),
    ],
)
def test_another_sites_page_is_refused_unless_allowed(
    connect, open_shop, request_line, headers, status
):
    client = connect(open_shop(agent="random"), origins=[SITE])
    assert client.request(*request_line.split(), headers=headers).status_code == status


def test_a_token_guards_all_but_the_health_check(connect):
    client = connect(token="sesame")
    for path in ("/", "/stats", "/docs", "/static/style.css"):
        assert client.get(path).status_code == 401
        assert client.get(path, auth=("anyone", "sesame")).status_code == 200
    for token, status in (("sesame", 200), ("sesam", 401)):
        headers = {"Authorization": f"Bearer {token}", "Host": "shop.example"}
        assert client.post("/rank", headers=headers).status_code == status
    assert client.get("/health").status_code == 200


@pytest.mark.parametrize(
    ("flags", "cause"),
    [
        ("--host 0.0.0.0", "set BANDIT_SERVE_TOKEN or --token"),
        ("--allow-origin *", "takes a site like"),
        ("--database mysql://localhost/shop", "PostgreSQL or an SQLite file"),
        ("", "give a catalogue"),
    ],
)
def test_the_command_names_a_mistake_before_it_starts(tmp_path, flags, cause):
    with pytest.raises(SystemExit, match=f"^error: .*{cause}"):
        command.main([str(tmp_path / "shop"), *flags.split()])
    assert not (tmp_path / "shop").exists()


def test_the_demo_shows_the_digits_to_simulated_visitors(tmp_path, monkeypatch):
    def watch(shop, *_):
        while sum(item["impressions"] for item in shop.stats()) < 20:
            time.sleep(0.01)
        seen.append(shop.overview()["item_count"])

    seen = []
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(demo, "serve", watch)
    demo.main(["--visitors=25"])
    assert seen == [60]
