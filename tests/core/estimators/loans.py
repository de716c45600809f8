"""The generated loans as pandas, in the pieces that fit takes."""

from tests.core.support import LOANS

TRAIN, POPULATION, EVERYONE = LOANS.train.to_pandas(), LOANS.population.to_pandas(), LOANS.applicants.to_pandas()
X, Y, SEX = TRAIN.drop(columns=["sex", "repaid"]), TRAIN["repaid"], TRAIN["sex"]
KNOWN = {"X_population": POPULATION[X.columns], "sensitive_features_population": POPULATION["sex"]}
NUMBERS = list(X.select_dtypes("number"))


def codes(estimator):
    return [warning.code for warning in estimator.warnings_]
