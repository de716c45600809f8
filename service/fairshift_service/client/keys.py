"""Stored API keys. These calls need an admin's key, or a server that has none yet."""

from fairshift_service.client.connection import Connection, segment
from fairshift_service.keys.schemas import Key, NewKey, Role


class KeyCalls(Connection):
    def create_key(self, name: str, role: Role) -> NewKey:
        """Make a key. On a server without keys the first must be an admin's, and from then on every call needs one.

        Parameters
        ----------
        name : str
            Who holds it. Records keep this as their `actor`.
        role : {"admin", "developer", "reviewer", "scorer"}

        Returns
        -------
        NewKey
            Its `key` is the secret, which no later call gives.

        Raises
        ------
        ProblemError
            With the code `key_name_taken`, or `first_key`.

        Examples
        --------
        >>> first = client.create_key("platform", "admin")
        >>> client.close()
        >>> client = Client("http://127.0.0.1:8000", api_key=first.key)
        >>> gateway = client.create_key("loan-gateway", "scorer")
        >>> gateway.actor
        'platform'
        """
        return NewKey.model_validate(self._call("POST", "/keys", json={"name": name, "role": role}).json())

    def revoke_key(self, key: Key | str) -> None:
        """Revoke a key, in every process within 2 seconds.

        Parameters
        ----------
        key : Key or str
            A key as `create_key` or `list_keys` gives it, or its id.

        Raises
        ------
        ProblemError
            With the code `last_admin_key`, if no admin would be left.

        Examples
        --------
        >>> client.revoke_key(gateway)
        """
        self._call("DELETE", f"/keys/{segment(key if isinstance(key, str) else key.id)}")

    def list_keys(self) -> list[Key]:
        """The stored keys without their secrets, newest first, the revoked ones too.

        Examples
        --------
        >>> [(key.name, key.revoked_by) for key in client.list_keys()]
        [('loan-gateway', 'platform'), ('platform', None)]
        """
        return list(map(Key.model_validate, self._pages("/keys")))
