"""Files as people bring them, through HTTP: what gives the same result, what is handled and said, what is refused."""

import json
import re
from pathlib import Path

import numpy as np
import polars as pl
import pytest

from fairshift.model import Model
from tests.core.tables.forms import FORMS, SPEC, applicants
from tests.service.helpers import finish, submit

TABLE = applicants(400)
LABELLED = TABLE.drop_nulls("repaid")
ROW = pl.int_range(pl.len())
DATA = Path(__file__).resolve().parents[3] / "shared" / "data"
needs_public_data = pytest.mark.skipif(not DATA.is_dir(), reason="the public data sets are not in ../shared/data")


class Service:
    def __init__(self, client):
        self.client = client

    def post_job(self, train, *, spec=SPEC, **parts):
        """Frames among `parts` are files; the rest goes into the spec."""
        frames = {name: part for name, part in parts.items() if isinstance(part, pl.DataFrame)} | {"train": train}
        files = {name: ("file", each if isinstance(each, bytes) else each.write_csv()) for name, each in frames.items()}
        spec = spec | {name: part for name, part in parts.items() if name not in frames}
        return self.client.post("/jobs", files=files | {"spec": (None, json.dumps(spec))})

    def report(self, job):
        return self.client.get(f"/jobs/{finish(self.client, job)['id']}/report").json()

    def train(self, train, **parts):
        reply = self.post_job(train, **parts)
        assert reply.status_code == 202, reply.text
        return self.report(reply.json())

    def upload(self, content, **options):
        reply = self.client.post("/datasets", content=content, params=options)
        assert reply.status_code == 201, reply.text
        return reply.json()

    def model_file(self, report):
        return self.client.get(f"/models/{report['model_id']}/download").content

    def score(self, report, rows):
        """Score a file's bytes, or a list of records."""
        if isinstance(rows, bytes):
            query, accept = {"model_id": report["model_id"]}, {"Accept": "application/json"}
            return self.client.post("/predict", params=query, content=rows, headers=accept)
        return self.client.post("/predict", json={"model_id": report["model_id"], "records": rows})


@pytest.fixture(scope="module")
def service(sqlite_client):
    return Service(sqlite_client)


@pytest.fixture(scope="module")
def clean(service):
    return service.train(TABLE)


def records(frame):
    return json.loads(frame.write_json())


def findings(report):
    """A report without what differs from run to run."""
    return (
        report | dict.fromkeys(["model_id", "created_at", "files"]) | {"solver": report["solver"] | {"seconds": None}}
    )


def fitted(model_file):
    """All of a model but its record of how its training file was written."""
    return Model.from_bytes(model_file).document.model_dump(exclude={"rules"})


def warned(reply, code):
    return [warning["message"] for warning in reply["warnings"] if warning["code"] == code]


def change(frame, column, row, value):
    return frame.with_columns(pl.when(row == ROW).then(pl.lit(value)).otherwise(column).alias(column))


# The reader's own tests hold every form to the same table, so a few through a whole job are enough for each run.
@pytest.mark.parametrize(
    "form", [pytest.param(f, marks=pytest.mark.slow if k % 5 else ()) for k, f in enumerate(FORMS)]
)
def test_every_saved_form_gives_the_same_model_report_and_scores(service, clean, form):
    content = FORMS[form](TABLE)
    report = service.train(content)
    assert findings(report) == findings(clean)
    assert fitted(service.model_file(report)) == fitted(service.model_file(clean))
    scored, expected = service.score(report, content).json(), service.score(clean, records(TABLE)).json()
    assert (scored["predictions"], scored["scores"]) == (expected["predictions"], expected["scores"])
    # A model that has not seen this form takes no cell's meaning from the other rows.
    unseen = service.score(clean, content).json()
    assert unseen.get("scores") == expected["scores"] or unseen["code"] in ("ambiguous_number", "ambiguous_date")


def test_columns_may_differ_in_order_and_case_in_the_population_and_at_scoring(service):
    spec = {"label": "repaid", "protected": ["sex"]}
    shuffled = TABLE.select(reversed(TABLE.columns)).rename(lambda name: name.replace("_", " ").title())
    plain, other = (service.train(LABELLED, spec=spec, population=rows) for rows in (TABLE, shuffled))
    assert service.model_file(other) == service.model_file(plain)
    expected = service.score(plain, records(TABLE)).json()["scores"]
    for rows in (records(shuffled), shuffled.write_csv().encode()):
        assert service.score(plain, rows).json()["scores"] == expected


def test_the_stored_schema_decides_what_a_code_is(service):
    coded = TABLE.with_columns(branch=pl.when(ROW % 9 > 0).then((ROW % 4).cast(pl.String)).otherwise(pl.lit("NA")))
    report = service.train(coded, categorical=["branch"])
    row = records(coded[1])[0] | {"postcode": "02138"}
    codes = [3, 3.0, "3", " 3.0", 2, "NA", None]
    for rows in (
        [row | {"branch": code} for code in codes],
        pl.DataFrame([row | {"branch": "" if code is None else str(code)} for code in codes]).write_csv().encode(),
    ):
        reply = service.score(report, rows).json()
        assert [reply["scores"].index(score) for score in reply["scores"]] == [0, 0, 0, 0, 4, 5, 5]
        assert reply["warnings"] == []
    reply = service.score(report, [row, row | {"postcode": 2138}, row | {"postcode": 2139}]).json()
    assert reply["scores"][0] == reply["scores"][1] != reply["scores"][2]
    assert [(warning["row"], warning["column"]) for warning in reply["row_warnings"]] == [(3, "postcode")]
    inputs = service.client.get(f"/models/{report['model_id']}").json()["inputs"]
    assert "NA" in next(column["categories"] for column in inputs if column["name"] == "region")


def test_words_and_special_values_mean_the_same_in_uploads_jobs_scoring_and_audits(service):
    table = LABELLED.with_columns(
        rate=pl.when(ROW % 3 > 0).then(pl.lit("Exempt")).when(ROW % 2 > 0).then((ROW / 8 + 1).cast(pl.String)),
        age=pl.when(ROW % 10 == 0).then(-9).otherwise("age"),
    )
    dataset = service.upload(table.write_csv())
    assert dataset["columns"][-1]["type"] == "number"
    spec = KNOWN["spec"] | {"special_values": {"age": [-9, -8]}, "selection_features": ["rate", "age"]}
    report = service.report(submit(service.client, train=dataset["id"], test=dataset["id"], **spec))
    inputs = {each["name"]: each for each in service.client.get(f"/models/{report['model_id']}").json()["inputs"]}
    assert (inputs["rate"]["words"], inputs["age"]["codes"]) == (["Exempt"], [-9, -8])
    tensors = service.client.get(f"/v2/models/{report['model_id']}").json()["inputs"]
    assert {("rate", "BYTES"), ("age", "FP64")} <= {(each["name"], each["datatype"]) for each in tensors}
    assert report["data"]["missing"]["rate"] == table["rate"].null_count()
    expected = service.score(report, records(table)).json()
    for form in ("plain", "xls", "sas7bdat"):
        reply = service.score(report, FORMS[form](table)).json()
        assert (reply["scores"], reply["row_warnings"]) == (expected["scores"], [])
    audit = service.client.post(f"/models/{report['model_id']}/audits", json={"dataset": dataset["id"]})
    assert audit.status_code == 201, audit.text
    assert not warned(audit.json(), "drift")


def test_missing_values_are_used_and_counted(service, clean):
    assert clean["train"]["rows"] == LABELLED.height
    assert clean["data"]["missing"] == {"debt_ratio": LABELLED["debt_ratio"].null_count()}
    weights = service.client.get(f"/models/{clean['model_id']}/weights").json()
    assert "debt_ratio is missing" in [each["feature"] for each in weights["coefficients"]]


def test_an_unknown_group_is_trained_on_and_shown_apart(service):
    table = TABLE.with_columns(pl.when(ROW % 10 > 0).then("sex"))
    report = service.train(table)
    rows = {group["group"]["sex"]: group["rows"] for group in report["train"]["groups"]}
    assert rows[None] == table.drop_nulls("repaid")["sex"].null_count()
    assert report["train"]["rows"] == LABELLED.height
    rates = [group["selection_rate"] for group in report["train"]["groups"] if group["group"]["sex"]]
    assert report["train"]["risk_difference"] == pytest.approx(max(rates) - min(rates))


def test_identifiers_free_text_and_leaks_are_left_out(service):
    table = TABLE.with_columns(
        remark=pl.format("called about offer {}", ROW),
        serial=ROW + 10**17,
        written_off=pl.col("repaid") == "no",
        title=pl.col("sex").replace({"Male": "Mr", "Female": "Ms"}),
    )
    report = service.train(table)
    assert sorted(report["data"]["left_out"]) == ["reference", "remark", "serial", "title", "written_off"]
    assert len(warned(report, "identifier_column")) == 3
    assert "written_off" in warned(report, "label_leak_left_out")[0]
    assert any("'title'" in warning["message"] and "sex" in warning["message"] for warning in report["warnings"])


def test_an_unseen_category_is_scored_with_a_warning_and_extra_columns_change_nothing(service, clean):
    row = records(TABLE.drop("sex", "repaid", "reference")[0])[0]
    reply = service.score(clean, [row, row | {"sex": "Male", "x": [1]}, row | {"sex": "Female"}]).json()
    assert (len(set(reply["scores"])), reply["warnings"]) == (1, [])
    (warning,) = service.score(clean, [row | {"region": "Atlantis"}]).json()["warnings"]
    assert "region" in warning["message"]
    assert "Atlantis" not in warning["message"]


def test_a_group_with_one_label_trains_and_has_null_rates(service):
    report = service.train(
        TABLE.with_columns(repaid=pl.when(pl.col("sex") == "Male").then("repaid").otherwise(pl.lit("no")))
    )
    women = next(group for group in report["train"]["groups"] if group["group"] == {"sex": "Female"})
    assert women["true_positive_rate"] is None
    assert women["false_positive_rate"] is not None


def test_a_group_with_no_favourable_decisions_has_null_precision(service):
    hopeless = LABELLED.head(30).with_columns(sex=pl.lit("Female"), income=1.0, debt_ratio=50.0)
    report = service.train(TABLE, test=pl.concat([LABELLED.filter(sex="Male"), hopeless]))
    women = next(group for group in report["test"]["groups"] if group["group"] == {"sex": "Female"})
    assert (women["selection_rate"], women["precision"]) == (0, None)


def test_a_nearly_constant_model_says_so(service):
    table = TABLE.with_columns(repaid=np.random.default_rng(1).random(TABLE.height) < 0.96)
    report = service.train(table, unlabelled="refuse")
    assert warned(report, "near_constant")
    assert re.search("everyone|same decision", report["verdict"]["summary"])


def test_a_label_with_a_full_stop_is_matched_with_a_note(service):
    plain, dotted = (service.train(TABLE, test=t) for t in (LABELLED, LABELLED.with_columns(pl.col("repaid") + ".")))
    assert dotted["test"] == plain["test"]
    assert any("'yes.'" in message for message in warned(dotted, "label_spelling"))


CODED = LABELLED.with_columns(pl.col("debt_ratio").fill_null(-999))


@pytest.fixture(scope="module")
def coded(service):
    """A job whose training file alone was uploaded with missing=-999. Its other tables hold the code too."""
    train, others = service.upload(CODED.write_csv(), missing="-999"), service.upload(CODED.write_csv())
    spec = {"label": "repaid", "protected": ["sex"], "population": others["id"], "test": others["id"]}
    return service.report(submit(service.client, train=train["id"], **spec))


def test_a_missing_code_from_training_is_a_blank_in_the_population_and_the_test(service, coded):
    blank = service.train(LABELLED, spec={"label": "repaid", "protected": ["sex"]}, population=LABELLED, test=LABELLED)
    assert findings(coded) == findings(blank)


def test_a_missing_code_from_training_scores_as_a_blank_by_every_route(service, coded):
    assert (CODED["debt_ratio"] == -999).any()
    expected = service.score(coded, records(LABELLED)).json()["scores"]
    assert service.score(coded, records(CODED.with_columns(pl.col("debt_ratio") + 1e-9))).json()["scores"] != (
        pytest.approx(expected)
    )
    for rows in (records(CODED), *(FORMS[form](CODED) for form in ("plain", "decimal commas", "xlsx", "parquet"))):
        assert service.score(coded, rows).json()["scores"] == expected
    row = CODED["debt_ratio"].to_list().index(-999)
    assert service.score(coded, records(CODED[row])).json()["scores"] == pytest.approx([expected[row]], abs=1e-12)

    columns = pl.DataFrame(records(CODED)).to_dict(as_series=False)
    tensors = [
        {
            "name": name,
            "shape": [CODED.height],
            "datatype": "BYTES" if isinstance(data[0], str) else "FP64",
            "data": data,
        }
        for name, data in columns.items()
    ]
    reply = service.client.post(f"/v2/models/{coded['model_id']}/infer", json={"inputs": tensors}).json()
    assert reply["outputs"][1]["data"] == expected

    def audit(frame):
        request = {"dataset": service.upload(frame.write_csv())["id"]}
        reply = service.client.post(f"/models/{coded['model_id']}/audits", json=request)
        assert reply.status_code == 201, reply.text
        return reply.json() | {"id": None, "created_at": None, "dataset": None}

    assert audit(CODED) == audit(LABELLED)


def test_conventions_of_the_training_file_settle_later_values(service):
    thousands = TABLE.with_columns(pl.col("income").round().cast(pl.Int64))
    written = thousands.with_columns(
        pl.col("income").map_elements(lambda value: f"{value:,}".replace(",", "."), pl.String),
        pl.col("applied_on").dt.strftime("%m/%d/%Y"),
        pl.col("debt_ratio").cast(pl.String).str.replace(".", ",", literal=True),
    )
    report = service.train(written.write_csv(separator=";").encode())
    row = records(thousands[0])[0] | {"income": 21_500, "applied_on": "2024-03-04", "debt_ratio": None}
    as_written = row | {"income": "21.500", "applied_on": "03/04/2024"}
    expected = pytest.approx(service.score(report, [row]).json()["scores"], abs=1e-12)
    assert service.score(report, [as_written]).json()["scores"] == expected
    reply = service.score(report, pl.DataFrame([as_written]).write_csv().encode()).json()
    assert reply["scores"] == expected
    assert "as in training" in warned(reply, "decimal")[0]

    day_first = [as_written | {"applied_on": "04/03/2024"}, as_written | {"applied_on": "31/03/2024"}]
    for rows in (day_first, pl.DataFrame(day_first).write_csv().encode()):
        (error,) = service.score(report, rows).json()["errors"]
        assert (error["field"], error["row"]) == ("applied_on", 2)

    # Uploaded alone, these points are taken for decimal ones, and nothing can bring the thousands back.
    misread = service.upload(written.with_columns(debt_ratio=1).write_csv())["id"]
    train = service.upload(written.write_csv(separator=";"))["id"]
    for reply in (
        service.client.post(f"/models/{report['model_id']}/audits", json={"dataset": misread}),
        service.client.post("/jobs", json=SPEC | {"train": train, "test": misread}),
    ):
        assert (reply.status_code, "decimal=comma" in reply.json()["detail"]) == (422, True)


KNOWN = {"spec": {"label": "repaid", "protected": ["sex"]}}
REFUSED = {
    "an empty file": (b"", {}, ["empty"]),
    "a header alone": (b"repaid,sex\n", {}, ["header"]),
    "a PDF": (b"%PDF-1.7\n", {}, ["PDF", "CSV"]),
    "ragged rows": (b"repaid,sex,age\nyes,Male,30\nno,Female\n", {}, ["line 3"]),
    "duplicate names": (TABLE.write_csv().replace("income", "age").encode(), {}, ["'age'", "Rename"]),
    "no header": (TABLE.write_csv(include_header=False).encode(), {}, ["looks like data", "header=false"]),
    "an unknown column": (TABLE, {"label": "repayed"}, ["'repayed'", "'repaid'"]),
    "one label": (TABLE.with_columns(repaid=pl.lit("yes")), {}, ["'repaid'", "'yes'"]),
    "three labels": (change(TABLE, "repaid", 0, "late"), {}, ["'late'", "'no'", "'yes'"]),
    "an absent favourable value": (TABLE, {"positive_label": "good"}, ["'good'", "'yes'"]),
    "one group": (TABLE.filter(sex="Male"), {}, ["sex", "Male"]),
    "hundreds of groups": (TABLE, {"protected": ["income"]}, ["'income'"]),
    "raw age": (TABLE, {"protected": ["age"]}, ["'age'"]),
    "an unseen group": (LABELLED, KNOWN | {"population": change(TABLE, "sex", 3, "Diverse")}, ["Diverse"]),
    "a feature the population lacks": (LABELLED, KNOWN | {"population": TABLE.drop("age")}, ["'age'", "population"]),
    "a word among numbers": (change(TABLE.cast({"income": pl.String}), "income", 6, "lots"), {}, ["Row 7", "'income'"]),
    "infinity": (change(TABLE, "income", 6, np.inf), {}, ["Row 7", "'income'"]),
    "a number in doubt": (b"repaid;sex;income\nyes;Male;1.234\n", {}, ["Row 1", "'income'", "decimal"]),
    "a date in doubt": (b"repaid,sex,on\nyes,Male,01/02/2024\n", {}, ["Row 1", "'on'", "date_order"]),
}


@pytest.mark.parametrize("case", REFUSED)
def test_refusals_name_the_cause(service, case):
    train, parts, words = REFUSED[case]
    reply = service.post_job(train, **parts)
    assert reply.status_code in (415, 422)
    assert [word for word in words if word not in reply.json()["detail"]] == [], reply.text


@pytest.mark.parametrize("as_file", [False, True])
def test_scoring_refuses_a_missing_feature_and_a_bad_number_without_repeating_it(service, clean, as_file):
    def score(frame):
        return service.score(clean, frame.write_csv().encode() if as_file else records(frame))

    reply = score(TABLE.drop("age"))
    assert (reply.status_code, "'age'" in reply.json()["detail"]) == (422, True)
    for value in ("Jane Roe", "-Infinity"):
        reply = score(change(TABLE.cast({"income": pl.String}), "income", 2, value))
        (error,) = reply.json()["errors"]
        assert (reply.status_code, error["row"], error["field"]) == (422, 3, "income")
        assert value not in reply.text


@needs_public_data
@pytest.mark.slow
def test_adult_trains_as_published(service):
    names = (
        "age,workclass,fnlwgt,education,years,marital,occupation,relationship,race,sex,gain,loss,hours,country,income"
    )
    files = {"train": (DATA / "adult.data").read_bytes(), "test": (DATA / "adult.test").read_bytes()}
    for content in files.values():
        assert "first row looks like data" in service.client.post("/datasets", content=content).json()["detail"]
    ids = {role: service.upload(content, header=False, columns=names)["id"] for role, content in files.items()}
    report = service.report(submit(service.client, **ids, label="income", positive_label=">50K", protected=["sex"]))
    assert (report["train"]["rows"], report["test"]["rows"]) == (32_561, 16_281)
    assert report["baselines"]["unconstrained"]["test"]["accuracy"] > 0.82
    assert any("'>50K.'" in message for message in warned(report, "label_spelling"))
    assert sorted(report["data"]["left_out"]) == ["country", "marital", "race", "relationship"]


@needs_public_data
@pytest.mark.parametrize(
    ("name", "rows", "spec", "left_out"),
    [
        ("german.csv", 1_000, {"label": "class-label", "protected": ["sex"]}, ["foreign-worker", "marital-status"]),
        ("compas.csv", 6_172, {"label": "two_year_recid", "positive_label": 0, "protected": ["race"]}, ["sex"]),
        ("law.csv", 20_798, {"label": "pass_bar", "protected": ["race", "male"]}, []),
    ],
)
@pytest.mark.slow
def test_public_data_trains_with_a_spec_alone(service, name, rows, spec, left_out):
    content = (DATA / name).read_bytes()
    report = service.train(content, spec=spec)
    assert (report["train"]["rows"], sorted(report["data"]["left_out"])) == (rows, left_out)
    reply = service.score(report, content).json()
    assert reply["predictions"].count(spec.get("positive_label", 1)) / rows == pytest.approx(
        report["train"]["selection_rate"]
    )
