"""Putting a model live, and taking it back."""

from fairshift_service.client.connection import Connection
from fairshift_service.client.encoding import segment
from fairshift_service.jobs.schemas import Job
from fairshift_service.models.schemas import Alias, AliasMove, ModelSummary


class AliasCalls(Connection):
    def set_alias(self, name: str, model: Job | str) -> Alias:
        """Make or move an alias. It works wherever a model's id does, in every process within 2 seconds.

        Parameters
        ----------
        name : str
            Up to 64 letters, digits, dots, dashes and underscores.
        model : Job or str
            A job that has succeeded, a model's id, or another alias.

        Returns
        -------
        Alias
            With its `model_id`, and in `previous_model_id` the model that `roll_back` would return to.

        Raises
        ------
        ProblemError
            If there is no such model, or the name cannot be used.
        ValueError
            If `model` is a job that has no model.

        Examples
        --------
        >>> client.set_alias("production", job).model_id == job.model_id
        True
        """
        target = {"model_id": self._model_id(model)}
        return Alias.model_validate(self._call("PUT", f"/aliases/{segment(name)}", json=target).json())

    def roll_back(self, name: str) -> Alias:
        """Undo an alias's last move. A second rollback undoes the first.

        Parameters
        ----------
        name : str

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
        return Alias.model_validate(self._call("POST", f"/aliases/{segment(name)}/rollback").json())

    def alias_history(self, name: str) -> list[AliasMove]:
        """Every move of an alias, newest first.

        Parameters
        ----------
        name : str

        Returns
        -------
        list of AliasMove
            Each has its time, its `action`, and the `model_id` and `model_name` that the alias then pointed to.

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
        [['production']]
        """
        return [ModelSummary.model_validate(model) for model in self._pages("/models", live=True)]
