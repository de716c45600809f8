import doctest
import pickle
import uuid
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import polars as pl
import pytest

from fairshift import Model
from fairshift_service import client as client_module
from fairshift_service.client import Client, JobFailedError, ProblemError
from tests.service.deployments import PATIENCE
from tests.service.helpers import applicants, ids


@pytest.fixture(scope="module")
def service(sqlite_shared):
    with Client(sqlite_shared.processes[0].url) as client:
        yield client


@pytest.fixture(scope="module")
def job(service):
    data = applicants()
    return service.wait(service.train(data.train, data.population, tolerance=0.1, **data.spec))


def test_pandas_a_path_and_a_stored_table_train_the_same_model_as_polars(service, job, tmp_path):
    data = applicants()
    data.population.write_csv(tmp_path / "everyone.csv")
    stored = service.upload(data.test, name="test")
    options = data.spec | {"tolerance": np.float64(0.1), "seed": np.int64(0)}
    other = service.wait(service.train(data.train.to_pandas(), tmp_path / "everyone.csv", stored, **options).id)
    report = service.report(other)
    assert (report.model_id, report.test.rows, other.spec["test"]) == (other.model_id, len(data.test), stored.id)
    assert report.population == service.report(job).population


def test_predictions_are_the_models_own_for_every_kind_of_table(service, job, sqlite_client, tmp_path):
    rows = applicants().test.head(40)
    rows.write_csv(tmp_path / "rows.csv", separator=";")
    wanted = Model.from_bytes(sqlite_client.get(f"/models/{job.model_id}/download").content).score(rows, explain=True)
    for table in (rows, rows.to_pandas(), rows.to_dicts(), str(tmp_path / "rows.csv")):
        scored = service.predict(job, table)
        assert (scored.predictions, scored.scores, scored.reasons) == (wanted.predictions, wanted.scores, None)
    assert service.predict(job.model_id, rows, explain=True).reasons == wanted.reasons


def test_read_options_reach_the_reader(service, tmp_path):
    (tmp_path / "codes.csv").write_text("zip, code;n\n10115;1\n80331;2\n")
    dataset = service.upload(tmp_path / "codes.csv", separator=";", types={"zip, code": "category"})
    assert (dataset.name, [column.type for column in dataset.columns]) == ("codes.csv", ["category", "number"])


def test_audits_of_a_model_and_of_decisions_agree(service, job):
    rows = applicants(seed=1).population
    own = service.audit(job, rows)
    decided = rows.with_columns(decision=pl.Series(service.predict(job, rows).predictions))
    theirs = service.audit_decisions(decided, decision="decision", protected=["sex"], tolerance=0.1)
    assert (own.model_id, theirs.model_id) == (job.model_id, None)
    assert own.metrics.risk_difference == pytest.approx(theirs.metrics.risk_difference)


def test_a_refusal_is_an_exception_that_names_the_field_and_leaves_no_rows_behind(service, job, sqlite_client):
    before = ids(sqlite_client, "/datasets")
    with pytest.raises(ProblemError, match=r"Did you mean 'repaid'\?.*\(422 unknown_column\)") as raised:
        service.train(applicants().train, label="repayed", protected=["sex"])
    error = pickle.loads(pickle.dumps(raised.value))
    assert (error.status, error.code, error.errors[0]["field"]) == (422, "unknown_column", "label")
    with pytest.raises(ProblemError, match="sex"):
        service.audit(job, applicants().test.drop("sex"))
    assert ids(sqlite_client, "/datasets") == before
    with pytest.raises(ProblemError, match="404 job_not_found"):
        service.wait("no?such#job")


def test_every_public_name_has_an_example_that_runs(sqlite_deployment):
    url, worker = sqlite_deployment.serve(workers=0).url, sqlite_deployment.worker()
    methods = [method for base in Client.__mro__ for name, method in vars(base).items() if not name.startswith("_")]
    methods.remove(Client.close)
    others = [getattr(client_module, name) for name in client_module.__all__ if name != "Client"]
    names, runner = {}, doctest.DocTestRunner()
    for documented in (Client, *others, *methods, Client.close):
        text = documented.__doc__.replace("http://127.0.0.1:8000", url)
        examples = doctest.DocTestParser().get_doctest(text, names, documented.__name__, None, 0)
        failed, attempted = runner.run(examples, clear_globs=False)
        assert attempted
        assert not failed
        names = examples.globs
        if documented is Client:
            worker.stop()  # or a job could finish before its example has cancelled it
        elif documented is Client.cancel:
            sqlite_deployment.worker()


@pytest.mark.slow
def test_keys_timeouts_cancelling_and_a_restart(sqlite_deployment):
    server, data, once = sqlite_deployment.serve(workers=0, api_keys="k"), applicants(), uuid.uuid4().hex
    with Client(server.url) as stranger, pytest.raises(ProblemError, match="401 unauthorized"):
        stranger.upload(data.train)
    with Client(server.url, api_key="k") as service, ThreadPoolExecutor(1) as thread:
        job, again = (service.train(data.train, idempotency_key=once, **data.spec) for _ in range(2))
        assert job.id == again.id
        with pytest.raises(TimeoutError, match="still queued"):
            service.wait(job, timeout=0.1)
        with pytest.raises(ValueError, match="its status is queued"):
            service.predict(job, data.test)

        server.stop()
        waiting = thread.submit(service.wait, job, timeout=PATIENCE)
        assert sqlite_deployment.serve(workers=0, api_keys="k", port=server.url.rpartition(":")[2]).url == server.url
        service.cancel(job)
        with pytest.raises(JobFailedError, match="was cancelled"):
            waiting.result()
