"""Every public name is documented, with an example that runs."""

import doctest
import inspect
import re

import pytest

import fairshift
from fairshift.synthetic import loan_applicants

PUBLIC = [*(getattr(fairshift, name) for name in fairshift.__all__), loan_applicants]


@pytest.mark.filterwarnings("ignore::fairshift.FairshiftWarning")
@pytest.mark.parametrize("public", PUBLIC, ids=lambda public: public.__name__)
def test_the_examples_run_and_print_what_they_show(public, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    runner = doctest.DocTestRunner(optionflags=doctest.ELLIPSIS | doctest.NORMALIZE_WHITESPACE)
    # With no globals, an example has to import what it uses, as its reader would.
    for example in doctest.DocTestFinder().find(public, globs={}):
        runner.run(example)
    assert runner.tries > 0
    assert runner.failures == 0


@pytest.mark.parametrize("estimator", [fairshift.RFLearn1, fairshift.RFLearn2, fairshift.PaperClassifier])
def test_an_estimator_documents_its_parameters_and_no_others(estimator):
    section = re.search(r"Parameters\n-+\n(.*?)\n\n", inspect.getdoc(estimator), re.DOTALL)[1]
    entries = re.findall(r"^\w[\w, ]*", section, re.MULTILINE)
    assert sorted(re.findall(r"\w+", " ".join(entries))) == sorted(estimator().get_params())
