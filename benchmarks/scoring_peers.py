"""What `benchmarks.scoring` compares with: FastAPI around scikit-learn pipelines, and a route that only parses.

The routes are `async`, which is the faster way to run work that never waits, and uvicorn's access log is off.
"""

import json
import sys
from collections.abc import Awaitable, Callable
from typing import Any

import pandas as pd
import uvicorn
from fastapi import FastAPI
from pydantic import BaseModel
from sklearn.compose import ColumnTransformer
from sklearn.ensemble import HistGradientBoostingClassifier
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler


class Body(BaseModel):
    model_id: str
    records: list[dict[str, Any]]


def _route(rows: Any, labels: Any, classifier: Any) -> Callable[[Body], Awaitable[dict[str, Any]]]:
    numbers = list(rows.select_dtypes("number"))
    columns = ColumnTransformer(
        [
            ("numbers", make_pipeline(SimpleImputer(), StandardScaler()), numbers),
            (
                "categories",
                OneHotEncoder(handle_unknown="ignore", sparse_output=False),
                list(rows.drop(columns=numbers)),
            ),
        ]
    )
    pipeline = make_pipeline(columns, classifier).fit(rows, labels)

    async def predict(body: Body) -> dict[str, Any]:
        scores = pipeline.predict_proba(pd.DataFrame(body.records))[:, 1]
        return {"predictions": pipeline.classes_[(scores > 0.5).astype(int)].tolist(), "scores": scores.tolist()}

    return predict


def main(train_file: str, label: str, features: str, port: str) -> None:
    app = FastAPI()

    @app.post("/parse")
    async def parse(body: Body) -> dict[str, Any]:
        return {"rows": len(body.records)}

    train = pd.read_csv(train_file)
    rows, labels = train[json.loads(features)], train[label]
    app.post("/logistic")(_route(rows, labels, LogisticRegression(max_iter=1000)))
    app.post("/trees")(_route(rows, labels, HistGradientBoostingClassifier(random_state=0)))
    uvicorn.run(app, port=int(port), access_log=False, log_level="warning")


if __name__ == "__main__":
    main(*sys.argv[1:])
