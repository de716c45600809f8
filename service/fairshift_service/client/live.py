"""Putting a model live: reviews and aliases."""

from typing import Any

from fairshift_service.client.connection import Connection, segment
from fairshift_service.jobs.schemas import Job
from fairshift_service.models.schemas import Alias, AliasMove, ModelSummary, Review, ReviewDecision


class LiveCalls(Connection):
    def review(self, model: Job | str, decision: ReviewDecision, comment: str = "") -> Review:
        """Approve or reject a model. The review is kept for good, and shown in its report and model card.

        Parameters
        ----------
        model : Job or str
            A job that has succeeded, a model's id, or an alias.
        decision : {"approve", "reject"}
            A rejection stands until the same reviewer approves.
        comment : str

        Returns
        -------
        Review
            Its `actor` is the name of this client's key.

        Raises
        ------
        ProblemError
            With the code `own_model`, if this key trained or uploaded the model.

        Examples
        --------
        >>> client.review(job, "approve", "The reasons can be defended.").decision
        'approve'
        """
        reply = self._call("POST", self._reviews_path(model), json={"decision": decision, "comment": comment})
        return Review.model_validate(reply.json())

    def reviews(self, model: Job | str) -> list[Review]:
        """Every review of a model, newest first.

        Parameters
        ----------
        model : Job or str
            A job that has succeeded, a model's id, or an alias.

        Returns
        -------
        list of Review

        Raises
        ------
        ProblemError
            If there is no such model, and no review of one.

        Examples
        --------
        >>> [each.comment for each in client.reviews(job)]
        ['The reasons can be defended.']
        """
        return [Review.model_validate(each) for each in self._pages(self._reviews_path(model))]

    def set_alias(
        self,
        name: str,
        model: Job | str,
        *,
        override: str | None = None,
        requires_review: bool | None = None,
        if_model_id: str | None = None,
    ) -> Alias:
        """Make or move an alias. It works wherever a model's id does, in every process within 2 seconds.

        Parameters
        ----------
        name : str
            Up to 64 letters, digits, dots, dashes and underscores.
        model : Job or str
            A job that has succeeded, a model's id, or another alias.
        override : str, optional
            A reason for going live although the gate holds the model back. It stands in the history.
        requires_review : bool, optional
            True makes this move and every later one wait for an approval. Only an admin may lift that, with False.
        if_model_id : str, optional
            Move only if the alias still points to this model.

        Returns
        -------
        Alias
            With its `model_id`, and in `previous_model_id` the model that `roll_back` would return to.

        Raises
        ------
        ProblemError
            With the code `blocked` and its `causes`, if the model may not go live; `alias_moved`, if `if_model_id` does
            not hold; or if there is no such model, or the name cannot be used.
        ValueError
            If `model` is a job that has no model.

        Examples
        --------
        >>> client.set_alias("production", job).model_id == job.model_id
        True
        """
        target = _given(
            model_id=self._model_id(model), override=override, requires_review=requires_review, if_model_id=if_model_id
        )
        return Alias.model_validate(self._call("PUT", f"/aliases/{segment(name)}", json=target).json())

    def roll_back(self, name: str, *, override: str | None = None, if_model_id: str | None = None) -> Alias:
        """Undo an alias's last move. A second rollback undoes the first.

        Parameters
        ----------
        name : str
        override : str, optional
            An admin's reason for returning to a model that a review rejects. Nothing else holds up a rollback.
        if_model_id : str, optional
            As for `set_alias`.

        Returns
        -------
        Alias

        Raises
        ------
        ProblemError
            With the code `no_previous_model`, if the alias has never moved or its earlier model was deleted.

        Examples
        --------
        >>> newer = client.wait(client.train(loans.train, loans.population, name="looser", tolerance=0.1, **loans.spec))
        >>> client.set_alias("production", newer).previous_model_id == job.model_id
        True
        >>> client.roll_back("production").model_id == job.model_id
        True
        """
        request = _given(override=override, if_model_id=if_model_id)
        return Alias.model_validate(self._call("POST", f"/aliases/{segment(name)}/rollback", json=request).json())

    def remove_alias(self, name: str, *, if_model_id: str | None = None) -> None:
        """Take a name out of use. Its model and its history stay.

        Parameters
        ----------
        name : str
        if_model_id : str, optional
            As for `set_alias`.

        Raises
        ------
        ProblemError
            If there is no such alias, or with the code `alias_moved` if `if_model_id` does not hold.

        Examples
        --------
        >>> client.remove_alias("trial", if_model_id=client.set_alias("trial", job).model_id)
        """
        self._call("DELETE", f"/aliases/{segment(name)}", params=_given(if_model_id=if_model_id))

    def alias_history(self, name: str) -> list[AliasMove]:
        """Every move of an alias, newest first.

        Parameters
        ----------
        name : str

        Returns
        -------
        list of AliasMove
            Each has its time, `action`, `actor` and `override`, and the `model_id` and `model_name` that the alias then
            pointed to.

        Raises
        ------
        ProblemError
            If there never was such an alias.

        Examples
        --------
        >>> [(move.action, move.model_name) for move in client.alias_history("production")]
        [('rollback', None), ('set', 'looser'), ('set', None)]
        """
        return [AliasMove.model_validate(move) for move in self._pages(f"/aliases/{segment(name)}/history")]

    def live_models(self) -> list[ModelSummary]:
        """The models that an alias points to, newest first.

        Returns
        -------
        list of ModelSummary
            Each has its `aliases`, `name`, `verdict`, `warning_codes` and `last_audit`.

        Examples
        --------
        >>> [model.aliases for model in client.live_models()]
        [['challenger'], ['production']]
        """
        return [ModelSummary.model_validate(model) for model in self._pages("/models", live=True)]

    def _reviews_path(self, model: Job | str) -> str:
        return f"/models/{segment(self._model_id(model))}/reviews"


def _given(**options: Any) -> dict[str, Any]:
    return {name: value for name, value in options.items() if value is not None}
