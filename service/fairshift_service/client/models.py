"""Using a stored model: scoring, audits, exports, and moving its file."""

import os
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from fairshift_service.audits.schemas import StoredAudit
from fairshift_service.client.connection import Connection, ProblemError, as_file, as_json, job_path, query_of, segment
from fairshift_service.datasets.schemas import Dataset
from fairshift_service.jobs.schemas import Job
from fairshift_service.models.schemas import ModelDetail
from fairshift_service.scoring.schemas import Predictions


class ModelCalls(Connection):
    def predict(self, model: Job | str, rows: Any, *, explain: bool = False, **read_options: Any) -> Predictions:
        """Score rows with a stored model.

        Parameters
        ----------
        model : Job or str
            A job that has succeeded, a model's id, or an alias.
        rows : table
            With the model's input columns. Others are ignored.
        explain : bool
            Also give each row's reasons.
        **read_options
            As for `upload`.

        Returns
        -------
        Predictions
            `predictions` in the label's own values, `scores` and, with `explain`, `reasons`, in the order of the rows.
            So are `risks`, each row's chance of a bad outcome (None for a model of release 0.1.0), a scorecard's
            `points`, and under a policy with knock-out rules the `rules` that each row meets. `warnings` tells of
            values that training never saw, and `row_warnings` of their rows.

        Raises
        ------
        ProblemError
            If there is no such model, a column is missing or a cell cannot be read.
        ValueError
            If `model` is a job that has no model.
        TypeError
            If `rows` is a `Dataset`.

        Examples
        --------
        >>> scored = client.predict(job, loans.test.head(2), explain=True)
        >>> scored.predictions == ["yes" if score > 0.5 else "no" for score in scored.scores]
        True
        >>> len(scored.reasons)
        2
        """
        query = query_of(model_id=self._model_id(model), explain=explain, **read_options)
        with as_file(rows) as (_, file):
            reply = self._call("POST", "/predict", params=query, content=file, headers={"Accept": "application/json"})
        return Predictions.model_validate(reply.json())

    def audit(self, model: Job | str, rows: Any, *, is_population: bool = True, **options: Any) -> StoredAudit:
        """Check a stored model's fairness and drift on new rows. The rows and the result are stored.

        Parameters
        ----------
        model : Job or str
            A job that has succeeded, a model's id, or an alias.
        rows : table or Dataset
            With the model's inputs and the protected columns. The label is optional.
        is_population : bool
            Whether the rows are all applicants or a random sample of them. If not, as with the approved alone, pass
            False; the verdict cannot then be `met`.
        **options
            Whom to compare with whom, where that differs from training: `protected`, `reference`, `monitor` and so on.
            For a running book, `as_of` and the lists that sort new statuses, such as `pending_label`.

        Returns
        -------
        StoredAudit
            A `fairshift.report.Audit` (`verdict`, `metrics`, `drift`, `backtest`) with an `id`.

        Raises
        ------
        ProblemError
            If there is no such model, or the rows lack a column. Rows that this call uploaded are deleted again.
        ValueError
            If `model` is a job that has no model.

        Examples
        --------
        >>> audit = client.audit(job, loan_applicants(rows=4_000, seed=1).population)
        >>> max(column.psi for column in audit.drift) < 0.1
        True
        """
        return self._audit(
            f"/models/{segment(self._model_id(model))}/audits", rows, {"is_population": is_population, **options}
        )

    def audit_decisions(self, rows: Any, *, decision: str, protected: Sequence[str], **spec: Any) -> StoredAudit:
        """Check the decisions that some other model made. The rows and the result are stored.

        Parameters
        ----------
        rows : table or Dataset
        decision : str
            The column of decisions.
        protected : sequence of str
            The columns whose values are the groups.
        **spec
            The other fields of `fairshift.DecisionAuditSpec`, such as `positive_decision`, `label` or `tolerance`.

        Returns
        -------
        StoredAudit
            As from `audit`, with no `model_id` and no drift.

        Raises
        ------
        ProblemError
            If the spec does not fit the rows. Rows that this call uploaded are deleted again.

        Examples
        --------
        >>> rows = [{"sex": "female", "approved": number < 30} for number in range(100)]
        >>> rows += [{"sex": "male", "approved": number < 70} for number in range(100)]
        >>> audit = client.audit_decisions(rows, decision="approved", protected=["sex"])
        >>> round(audit.metrics.risk_difference, 2), audit.verdict.status
        (0.4, 'not_met')
        """
        return self._audit("/audits", rows, {"decision": decision, "protected": protected, **spec})

    def comparisons_csv(self, source: Job | StoredAudit | str) -> str:
        """Fetch each group against its reference, as CSV that is safe to open in a spreadsheet.

        Parameters
        ----------
        source : Job, StoredAudit or str
            A job that has succeeded, an audit, a model's id, or an alias.

        Returns
        -------
        str
            The `comparisons` of the report or the audit, one to a line.

        Raises
        ------
        ProblemError
            If there is no such report, or with the code `no_comparisons` if release 0.1.0 made it.

        Examples
        --------
        >>> [line.split(",")[:4] for line in client.comparisons_csv(audit).splitlines()]
        [['column', 'group', 'reference', 'rows'], ['sex', 'female', 'male', '100']]
        """
        if isinstance(source, str):
            path = f"/models/{segment(source)}"
        else:
            path = job_path(source) if isinstance(source, Job) else f"/audits/{segment(source.id)}"
        return self._call("GET", f"{path}/comparisons.csv").text

    def download_model(self, model: Job | str) -> bytes:
        """Fetch a model's file, for `upload_model` on another server or for `fairshift.Model.from_bytes`.

        Parameters
        ----------
        model : Job or str
            A job that has succeeded, a model's id, or an alias.

        Examples
        --------
        >>> file = client.download_model(job)
        """
        return self._call("GET", f"/models/{segment(self._model_id(model))}/download").content

    def upload_model(self, file: bytes | str | os.PathLike[str], *, name: str | None = None) -> ModelDetail:
        """Store a model file. It scores exactly as it did, and is marked as `uploaded`.

        Parameters
        ----------
        file : bytes or path
        name : str, optional
            What lists show. By default, the file's name.

        Raises
        ------
        ProblemError
            If the file is damaged, of a later format, or too large.

        Examples
        --------
        >>> client.upload_model(file, name="Cards").uploaded
        True
        """
        if not isinstance(file, bytes):
            name, file = name or Path(file).name, Path(file).read_bytes()
        return ModelDetail.model_validate(
            self._call("POST", "/models", params=query_of(name=name), content=file).json()
        )

    def export(
        self,
        model: Job | str,
        format: str,
        *,
        dialect: str | None = None,
        table: str | None = None,
        keep: Sequence[str] = (),
    ) -> str | bytes:
        """Fetch a stored model in a form that scores without fairshift.

        Parameters
        ----------
        model : Job or str
            A job that has succeeded, a model's id, or an alias.
        format : str
            `sql`, `onnx`, or `scorecard` for the points as CSV. `sql_check` and `onnx_check` try the first two on
            made-up rows.
        dialect, table, keep
            For `sql`: the database, the table of applicants, and columns to copy to the result. `sql_check` takes
            the first.

        Returns
        -------
        str or bytes
            Bytes for `onnx`.

        Raises
        ------
        ProblemError
            If there is no such model, or it has no such form.

        Examples
        --------
        >>> "SELECT" in client.export(job, "sql", dialect="sqlite")
        True
        """
        query = query_of(format=format, dialect=dialect, table=table) | {"keep": list(keep)}
        reply = self._call("GET", f"/models/{segment(self._model_id(model))}/export", params=query)
        return reply.content if format == "onnx" else reply.text

    def _audit(self, path: str, rows: Any, spec: dict[str, Any]) -> StoredAudit:
        dataset = rows if isinstance(rows, Dataset) else self.upload(rows)
        try:
            reply = self._call("POST", path, content=as_json({**spec, "dataset": dataset.id}))
        except ProblemError as error:
            if dataset is not rows and error.status < 500:  # the caller has no id by which to delete these rows
                self._call("DELETE", f"/datasets/{dataset.id}")
            raise
        return StoredAudit.model_validate(reply.json())
