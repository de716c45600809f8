import json
import os
import subprocess
import sys
from pathlib import Path

import pytest

from tests.service.api.support import predict, problem, records

# In a process of its own, because the client brings gevent with it.
TRITON = """
import json, sys
import numpy as np
import tritonclient.http as triton
from tritonclient.utils import InferenceServerException

url, name, rows = json.load(sys.stdin)
client = triton.InferenceServerClient(url)
seen = {"ready": [client.is_server_live(), client.is_server_ready(), *map(client.is_model_ready, [name, "none"])]}
seen["server"], seen["answers"] = client.get_server_metadata(), []
metadata = client.get_model_metadata(name)
ways = [(True, [-1], None), (False, [-1], None), (True, [-1, 1], "deflate"), (False, [-1, 1], "gzip")]
for binary, shape, compression in ways:
    inputs = []
    for column in metadata["inputs"]:
        values = [row[column["name"]] for row in rows]
        array = np.array(values, float if column["datatype"] == "FP64" else object)
        inputs.append(triton.InferInput(column["name"], list(array.reshape(shape).shape), column["datatype"]))
        inputs[-1].set_data_from_numpy(array.reshape(shape), binary_data=binary)
    outputs = None if binary else [triton.InferRequestedOutput(o["name"], False) for o in metadata["outputs"]]
    result = client.infer(name, inputs, outputs=outputs, request_id="r1", request_compression_algorithm=compression)
    decisions = [v.decode() if isinstance(v, bytes) else v for v in result.as_numpy("prediction").tolist()]
    seen["answers"].append([result.get_response()["id"], decisions, result.as_numpy("score").tolist()])
try:
    client.infer(name, inputs[1:])
except InferenceServerException as error:
    seen["error"] = [error.message(), inputs[0].name()]
print(json.dumps(seen))
"""

# KServe needs older releases of pandas and psutil than we do, so `make test` gives it an environment of its own.
KSERVE_PYTHON = Path(sys.prefix, "kserve", "bin", "python")
KSERVE = """
import asyncio, json, sys
import httpx, numpy as np
from kserve import InferenceRESTClient, InferInput, InferRequest, RESTConfig

async def main(url, name, rows):
    client = InferenceRESTClient(RESTConfig(protocol="v2"))
    ready = [await client.is_server_live(url), await client.is_server_ready(url)]
    ready += [await client.is_model_ready(url, each) for each in (name, "none")]
    answers = []
    for binary in (False, True):
        inputs = []
        for column in httpx.get(f"{url}/v2/models/{name}", trust_env=False).json()["inputs"]:
            array = np.array([row[column["name"]] for row in rows], float if column["datatype"] == "FP64" else object)
            inputs.append(InferInput(column["name"], [len(rows)], column["datatype"], parameters={"source": "form"}))
            inputs[-1].set_data_from_numpy(array, binary_data=binary)
        parameters = {"binary_data_output": binary, "channel": "branch", "attempt": 2}
        result = await client.infer(url, InferRequest(name, inputs, "r1", parameters=parameters), model_name=name)
        decisions, scores = (result.get_output_by_name(each).as_numpy().tolist() for each in ("prediction", "score"))
        answers.append([result.id, [v.decode() if isinstance(v, bytes) else v for v in decisions], scores])
    print(json.dumps({"ready": ready, "answers": answers}))

asyncio.run(main(*json.load(sys.stdin)))
"""


def test_kserves_client_gets_the_answers_of_predict(api, model_id, rows):
    if not KSERVE_PYTHON.exists():
        reason = f"KServe's client is not installed in {KSERVE_PYTHON.parents[1]}. `make test` installs it."
        (pytest.fail if os.environ.get("FAIRSHIFT_REQUIRE_SERVICES") == "1" else pytest.skip)(reason)
    given = json.dumps([str(api.base_url), model_id, records(rows)])
    run = subprocess.run([KSERVE_PYTHON, "-c", KSERVE], input=given, capture_output=True, text=True, check=False)
    assert run.returncode == 0, run.stderr
    seen, expected = json.loads(run.stdout), predict(api, model_id, rows)
    assert seen["ready"] == [True, True, True, False]
    assert seen["answers"] == [["r1", expected["predictions"], expected["scores"]]] * 2


def test_tritons_client_gets_the_answers_of_predict(api, model_id, rows):
    given = json.dumps([api.base_url.netloc.decode(), model_id, records(rows)])
    run = subprocess.run([sys.executable, "-c", TRITON], input=given, capture_output=True, text=True, check=False)
    assert run.returncode == 0, run.stderr
    seen, expected = json.loads(run.stdout), predict(api, model_id, rows)
    assert seen["ready"] == [True, True, True, False]
    assert seen["server"]["name"] == "fairshift"
    assert seen["answers"] == [["r1", expected["predictions"], expected["scores"]]] * 4
    message, missing = seen["error"]
    assert missing in message


@pytest.fixture
def tensors(api, model_id, rows):
    columns = api.get(f"/v2/models/{model_id}").json()["inputs"]
    return [column | {"shape": [2], "data": [row[column["name"]] for row in records(rows)[:2]]} for column in columns]


def test_only_the_outputs_asked_for_come_back_with_any_warnings(api, model_id, tensors):
    next(tensor for tensor in tensors if tensor["datatype"] == "BYTES")["data"] = [["unseen"], ["unseen"]]
    reply = api.post(f"/v2/models/{model_id}/infer", json={"inputs": tensors, "outputs": [{"name": "score"}]}).json()
    assert [(output["name"], len(output["data"])) for output in reply["outputs"]] == [("score", 2)]
    assert len(json.loads(reply["parameters"]["warnings"])) == 1


@pytest.mark.parametrize(
    "change",
    [
        {"shape": [3]},
        {"shape": [2, 2]},
        {"data": [1]},
        {"data": None},
        {"datatype": "FP128"},
        {"parameters": {"binary_data_size": 16}},
        {"data": None, "parameters": {"shared_memory_region": "a"}},
    ],
)
def test_a_wrong_tensor_is_refused(api, model_id, tensors, change):
    document = problem(
        api.post(f"/v2/models/{model_id}/infer", json={"inputs": [tensors[0] | change, *tensors[1:]]}), 422
    )
    assert document["error"] == document["detail"]


@pytest.mark.parametrize(
    ("datatype", "raw"),
    [("FP64", b"\0" * 8), ("FP64", b"\0" * 15), ("BYTES", b"\0\0\0\0\xff\0\0\0a"), ("BYTES", b"\0\0\0\0\1\0\0\0\xff")],
)
def test_bytes_that_do_not_fit_their_tensor_are_refused(api, model_id, tensors, datatype, raw):
    tensors[0] |= {"datatype": datatype, "data": None, "parameters": {"binary_data_size": len(raw)}}
    header = json.dumps({"inputs": tensors}).encode()
    headers = {"Inference-Header-Content-Length": str(len(header))}
    problem(api.post(f"/v2/models/{model_id}/infer", content=header + raw, headers=headers), 422, "invalid_tensor")
