import pytest

from jdococr.errors import Halt, UserError
from jdococr.runtime import client
from jdococr.runtime.client import Client
from jdococr.runtime.replies import Answer, Refused
from tests.servers import free_port, png


def error(status, message="no", code=None, **headers):
    return status, {"error": {"message": message, "code": code}}, headers


def test_the_image_goes_before_the_prompt_with_an_explicit_limit(model_server):
    assert Client(model_server.url).chat("m", "読め", png(), max_tokens=7).text == "safe"
    (request,) = model_server.requests
    image, text = request["body"]["messages"][0]["content"]
    assert (request["path"], request["body"]["max_tokens"], text["text"]) == ("/v1/chat/completions", 7, "読め")
    assert image["image_url"]["url"].startswith("data:image/png;base64,iVBOR")


def test_a_rate_limit_is_waited_out(model_server, monkeypatch):
    waits = []
    monkeypatch.setattr("time.sleep", waits.append)
    model_server.script = [error(429, **{"Retry-After": "20"}), error(503)]
    assert Client(model_server.url).chat("m", "?", max_tokens=1).text == "safe"
    assert len(model_server.requests) == 3
    assert waits[0] == pytest.approx(20, abs=1)


def test_a_key_goes_only_where_it_was_named_and_into_no_message(model_server, monkeypatch):
    for name in ("OPENAI_API_KEY", "OPENAI_ORG_ID", "OPENAI_PROJECT_ID"):
        monkeypatch.setenv(name, "sk-openai")
    monkeypatch.setenv("MINE", "sk-mine")
    Client(model_server.url).chat("m", "?", max_tokens=1)
    assert "sk-" not in str(model_server.requests[0]["headers"])
    model_server.script = [error(401, "Incorrect key sk-mine")]
    with pytest.raises(Halt, match="key_env") as raised:
        Client(model_server.url, "MINE").chat("m", "?", max_tokens=1)
    assert model_server.requests[1]["headers"]["Authorization"] == "Bearer sk-mine"
    assert "sk-mine" not in str(raised.value)


def test_only_what_every_request_would_meet_stops_a_job(model_server, monkeypatch):
    monkeypatch.setattr(client, "RETRIES", 0)
    for reply, kind in [
        (error(400), UserError),
        (error(400, code="content_policy_violation"), Refused),
        (error(404), Halt),
    ]:
        model_server.script = [reply]
        with pytest.raises(UserError) as raised:
            Client(model_server.url).chat("m", "?", max_tokens=1)
        assert raised.type is kind
    with pytest.raises(Halt, match="does not answer"):
        Client(f"http://127.0.0.1:{free_port()}").chat("m", "?", max_tokens=1)


def test_what_a_server_does_not_know_is_dropped_once(model_server):
    renamed = (
        400,
        {"error": {"message": "Use 'max_completion_tokens'", "code": "unsupported_parameter", "param": "max_tokens"}},
    )
    model_server.script = [(422, {"detail": "Unexpected fields in the request: {'top_k'}"}), renamed]
    asker = Client(model_server.url)
    for _ in range(2):
        answer = asker.chat("m", "?", max_tokens=5, optional_params={"top_k": 1, "logprobs": True})
    assert (answer.log_probabilities, answer.prompt_tokens, len(model_server.requests)) == ([-0.5] * 4, 77, 4)
    assert model_server.requests[-1]["body"].keys() & {"top_k", "max_tokens", "max_completion_tokens"} == {
        "max_completion_tokens"
    }


def test_half_an_answer_is_asked_for_again(model_server, monkeypatch):
    monkeypatch.setattr("time.sleep", lambda _: None)
    half = [{"choices": [{"index": 0, "delta": {"content": "半分"}}]}]
    model_server.script = [(200, half), (200, half, {"Content-Length": 9999}), *[error(429)] * 10]
    assert Client(model_server.url).chat("m", "?", max_tokens=9, watch=str.isspace).text == "safe"
    model_server.script = [(200, half)] * 2
    with pytest.raises(Halt, match="does not answer"):
        Client(model_server.url, patience_s=0).chat("m", "?", max_tokens=9, watch=str.isspace)


@pytest.mark.parametrize("how", ["streams", "ignores", "refuses"])
def test_an_answer_is_the_same_whether_or_not_the_server_streams(model_server, how):
    model_server.streams = how == "streams"
    model_server.script = [error(400, "'stream' is not supported")] * (how == "refuses")
    answer = Client(model_server.url).chat(
        "m", "?", max_tokens=9, watch=str.isspace, optional_params={"logprobs": True}
    )
    assert answer == Answer("safe", True, False, [-0.5] * 4, 77)
