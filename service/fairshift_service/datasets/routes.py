from typing import Annotated

from fastapi import Query, Request, Response
from pydantic import Field
from sqlalchemy import select

from fairshift_service.datasets.schemas import Dataset, Preview
from fairshift_service.datasets.store import Datasets, describe
from fairshift_service.storage.tables import DatasetRow
from fairshift_service.web.dependencies import DatabaseDep, from_state
from fairshift_service.web.openapi import request_body
from fairshift_service.web.pagination import Page, PagingQuery, paginate
from fairshift_service.web.problems import problems
from fairshift_service.web.routing import api_router
from fairshift_service.web.uploads import FILE_BODY, MAX_NAME_LENGTH, FileQuery, receive_file, run_heavy

router = api_router("datasets")
DatasetsDep = Annotated[Datasets, from_state("datasets")]


class UploadQuery(FileQuery):
    name: str | None = Field(
        None, max_length=MAX_NAME_LENGTH, description="What lists call it. By default, the file's name."
    )


@router.post("/datasets", status_code=201, responses=problems(429), openapi_extra=request_body(FILE_BODY))
async def upload_dataset(
    request: Request, response: Response, query: Annotated[UploadQuery, Query()], datasets: DatasetsDep
) -> Dataset:
    """Store a table: CSV, Excel, Parquet, JSON, JSON Lines, SAS, Stata or SPSS, as it is or in gzip or zip.

    `notes` tells what the reader decided, and the query parameters override it.
    """
    async with receive_file(request) as file:
        dataset = await run_heavy(request, datasets.create, file.path, query.options(), query.name or file.filename)
    response.headers["Location"] = f"/datasets/{dataset.id}"
    return dataset


@router.get("/datasets")
def list_datasets(paging: PagingQuery, database: DatabaseDep) -> Page[Dataset]:
    with database.read() as session:
        rows, cursor = paginate(session, select(DatasetRow), DatasetRow.id, paging)
    return Page(items=[describe(row) for row in rows], next_cursor=cursor)


@router.get("/datasets/{dataset_id}", responses=problems(404))
def get_dataset(dataset_id: str, datasets: DatasetsDep) -> Dataset:
    return datasets.get(dataset_id)


@router.get("/datasets/{dataset_id}/preview", responses=problems(404))
def preview_dataset(dataset_id: str, datasets: DatasetsDep) -> Preview:
    """The first rows as they were read, and the values of the columns that have few."""
    return datasets.preview(dataset_id)


@router.delete("/datasets/{dataset_id}", status_code=204, responses=problems(404, 409))
def delete_dataset(dataset_id: str, datasets: DatasetsDep) -> None:
    """Remove the rows from storage. Refused while a queued or running job needs them; models and reports stay."""
    datasets.delete(dataset_id)
