import pytest

from fairshift.errors import InputError
from fairshift.tables import ReadOptions, read_table


@pytest.fixture
def read(tmp_path):
    """Read bytes or text as a file that has no extension to give its format away."""

    def read(content, limits=None, expect=None, rules=None, **options):
        path = tmp_path / "upload"
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return read_table(path, ReadOptions.parse(options), limits, expect=expect, rules=rules)

    return read


@pytest.fixture
def refusal(read):
    def refusal(*args, **options):
        with pytest.raises(InputError) as caught:
            read(*args, **options)
        return caught.value

    return refusal
