"""Running a policy: its decisions, their outcomes, its report and its trial."""

from datetime import date, datetime
from typing import Any

from fairshift.report.portfolio import PortfolioReport, TrialPlan
from fairshift_service.client.connection import Connection, as_file, as_json, query_of, segment
from fairshift_service.jobs.schemas import Job
from fairshift_service.portfolios.schemas import (
    Decision,
    Decisions,
    Erasure,
    Extract,
    OutcomeCounts,
    Portfolio,
    PortfolioChange,
    StoredDecision,
    TrainingSet,
)


class PortfolioCalls(Connection):
    def set_portfolio(self, name: str, model: Job | str, *, id_column: str, **settings: Any) -> Portfolio:
        """Make a portfolio, or replace its settings. Its decisions stay.

        Parameters
        ----------
        name : str
        model : Job or str
            A job that has succeeded, a model's id, or an alias, whose moves the portfolio then follows.
        id_column : str
            The column that tells applicants apart.
        **settings
            `incumbent`, `trial` and `refer_on`; and for the gate `override`, `requires_review` and `if_model_id`.

        Returns
        -------
        Portfolio

        Raises
        ------
        ProblemError
            If the settings do not fit the model, or the gate holds it back.

        Examples
        --------
        >>> trial = {"chance": 0.2, "max_loans": 500}
        >>> client.set_portfolio("cards", job, id_column="id", trial=trial).trial.among
        'declined'
        """
        body = as_json({"model_id": self._model_id(model), "id_column": id_column, **settings})
        return Portfolio.model_validate(self._call("PUT", _path(name), content=body).json())

    def decide(self, portfolio: str, rows: Any, **read_options: Any) -> list[Decision]:
        """Decide on applicants, and keep the decisions. It is safe to repeat after a lost reply.

        Parameters
        ----------
        portfolio : str
        rows : table
            With the id, the model's inputs and, in shadow, the old decision. All other columns are kept too.
        **read_options
            As for `upload`.

        Returns
        -------
        list of Decision
            In the order of the rows: each one's `action`, `by`, `approval_chance` and `adverse_reasons`.

        Raises
        ------
        ProblemError
            If a cell cannot be read, or with the code `id_reused` if an id was decided on another record.

        Examples
        --------
        >>> applicants = loans.test.head(500).with_row_index("id")
        >>> decided = client.decide("cards", applicants.drop("repaid"))
        >>> sorted({(each.action, each.approval_chance) for each in decided if each.action != "refer"})
        [('approve', 0.2), ('approve', 1.0), ('decline', 0.2)]
        """
        path = f"{_path(portfolio)}/decisions"
        return Decisions.model_validate(self._send(path, rows, {}, read_options)).decisions

    def send_outcomes(self, portfolio: str, rows: Any, *, as_of: date | str, **options: Any) -> OutcomeCounts:
        """Send an extract of the loans. For each id a later extract replaces an earlier, never the reverse.

        Parameters
        ----------
        portfolio : str
        rows : table
            The id, the model's label and `ended`, and `decision` where a person made the final one.
        as_of : date or str
            The day of the extract.
        **options
            The lists that sort statuses which the model has not seen, such as `pending_label`; and read
            options, as for `upload`.

        Returns
        -------
        OutcomeCounts
            What became of the rows, with the `unknown_ids`.

        Raises
        ------
        ProblemError
            If a status or a date cannot be read. Nothing is stored then.

        Examples
        --------
        >>> approved = applicants.filter([each.action == "approve" for each in decided])
        >>> counts = client.send_outcomes("cards", approved["id", "repaid"], as_of="2030-01-31")
        >>> counts.updated == len(approved), counts.unknown
        (True, 0)
        """
        about = {name: options.pop(name) for name in Extract.model_fields if name in options}
        about["as_of"] = str(as_of.date() if isinstance(as_of, datetime) else as_of)
        return OutcomeCounts.model_validate(self._send(f"{_path(portfolio)}/outcomes", rows, about, options))

    def portfolio_report(self, portfolio: str) -> PortfolioReport:
        """Fetch a portfolio's report, waiting while a worker works it out.

        Parameters
        ----------
        portfolio : str

        Returns
        -------
        fairshift.report.portfolio.PortfolioReport
            Its `alarms`, `verdict`, `backtest`, `drift`, `overrides`, `trial` and `months`.

        Examples
        --------
        >>> running = client.portfolio_report("cards")
        >>> running.decisions, running.trial.loans == sum(each.by == "trial" for each in decided)
        (500, True)
        """
        return PortfolioReport.model_validate(self._call("GET", f"{_path(portfolio)}/report").json())

    def plan_trial(self, portfolio: str, width: float, **options: Any) -> TrialPlan:
        """Work out the loans, months and money with which a trial's interval gets this width.

        Parameters
        ----------
        portfolio : str
        width : float
        **options
            `chance`, `among` and `applicants_per_month`. By default they are the portfolio's own.

        Returns
        -------
        fairshift.report.portfolio.TrialPlan

        Raises
        ------
        ProblemError
            With the code `no_plan`, until the portfolio has decided on 200 applicants.

        Examples
        --------
        >>> client.plan_trial("cards", 0.05).loans > client.plan_trial("cards", 0.1).loans
        True
        """
        reply = self._call("GET", f"{_path(portfolio)}/plan", params=query_of(width=width, **options))
        return TrialPlan.model_validate(reply.json())

    def portfolio_dataset(self, portfolio: str) -> TrainingSet:
        """Store a portfolio's book as a data set, to train the next model on.

        Parameters
        ----------
        portfolio : str

        Returns
        -------
        TrainingSet
            For `train`, with its `spec`. Its `warnings` say what was left out.

        Raises
        ------
        ProblemError
            With the code `no_outcomes`, until some have been sent.

        Examples
        --------
        >>> book = client.portfolio_dataset("cards")
        >>> client.train(book, **book.spec).spec["approval_chance"]
        'approval_chance'
        """
        return TrainingSet.model_validate(self._call("POST", f"{_path(portfolio)}/datasets").json())

    def decision(self, portfolio: str, applicant_id: str | int) -> StoredDecision:
        """Look up what was decided on an applicant, by which model and why.

        Parameters
        ----------
        portfolio : str
        applicant_id : str or int

        Returns
        -------
        StoredDecision
            The answer that was given, with the `record` and the latest `outcome`.

        Raises
        ------
        ProblemError
            With the code `decision_not_found`.

        Examples
        --------
        >>> client.decision("cards", 7).action == decided[7].action
        True
        """
        return StoredDecision.model_validate(self._call("GET", _applicant(portfolio, applicant_id)).json())

    def erase(self, portfolio: str, applicant_id: str | int) -> Erasure:
        """Erase an applicant's decision, record and outcome. It takes an admin.

        Parameters
        ----------
        portfolio : str
        applicant_id : str or int

        Returns
        -------
        Erasure
            With the `datasets` that were made from the portfolio since, and may still hold the applicant.

        Raises
        ------
        ProblemError
            With the code `decision_not_found`.

        Examples
        --------
        >>> client.erase("cards", 7).datasets == [book.id]
        True
        """
        return Erasure.model_validate(self._call("DELETE", _applicant(portfolio, applicant_id)).json())

    def portfolios(self) -> list[Portfolio]:
        """Every portfolio, by name.

        Returns
        -------
        list of Portfolio
            Each has its settings, its number of `decisions`, its `trial_state` and its latest `alarms`.

        Examples
        --------
        >>> [(each.name, each.decisions) for each in client.portfolios()]
        [('cards', 499)]
        """
        return [Portfolio.model_validate(each) for each in self._pages("/portfolios")]

    def delete_portfolio(self, name: str) -> None:
        """Delete a portfolio with its decisions and outcomes. Its history stays.

        Parameters
        ----------
        name : str

        Raises
        ------
        ProblemError
            If there is no such portfolio, or it has decisions and the key is no admin's.

        Examples
        --------
        >>> client.delete_portfolio("cards")
        """
        self._call("DELETE", _path(name))

    def portfolio_history(self, name: str) -> list[PortfolioChange]:
        """Every change of a portfolio, newest first.

        Parameters
        ----------
        name : str

        Returns
        -------
        list of PortfolioChange
            Each has its time, its `actor`, the `settings` from then on and any `override`.

        Examples
        --------
        >>> [change.action for change in client.portfolio_history("cards")]
        ['delete', 'set']
        """
        return [PortfolioChange.model_validate(each) for each in self._pages(f"{_path(name)}/history")]

    def _send(self, path: str, rows: Any, about: dict[str, Any], read_options: dict[str, Any]) -> Any:
        """Records go as they are, which is quick for a few; and any other table as a file."""
        if isinstance(rows, list) and not read_options:
            return self._call("POST", path, content=as_json({**about, "records": rows})).json()
        with as_file(rows) as (_, file):
            return self._call("POST", path, params=query_of(**read_options) | about, content=file).json()


def _path(name: str) -> str:
    return f"/portfolios/{segment(name)}"


def _applicant(portfolio: str, applicant_id: str | int) -> str:
    return f"{_path(portfolio)}/decisions/{segment(str(applicant_id))}"
