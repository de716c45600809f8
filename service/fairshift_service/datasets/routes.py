from typing import Annotated

from fastapi import Query, Request, Response
from fastapi.concurrency import run_in_threadpool
from pydantic import Field
from sqlalchemy import select

from fairshift_service.datasets import store
from fairshift_service.datasets.proposal import propose_for
from fairshift_service.datasets.schemas import Dataset, Preview, Proposal
from fairshift_service.storage.tables import DatasetRow
from fairshift_service.web.openapi import request_body
from fairshift_service.web.problems import problems
from fairshift_service.web.routing import DatabaseDep, Page, PagingQuery, api_router
from fairshift_service.web.uploads import FILE_BODY, MAX_NAME_LENGTH, FileQuery, receive_file, run_heavy

router = api_router("datasets")


class UploadQuery(FileQuery):
    name: str | None = Field(
        None, max_length=MAX_NAME_LENGTH, description="What lists call it. By default, the file's name."
    )


@router.post("/datasets", status_code=201, responses=problems(429), openapi_extra=request_body(FILE_BODY))
async def upload_dataset(
    request: Request, response: Response, query: Annotated[UploadQuery, Query()], database: DatabaseDep
) -> Dataset:
    """Store a table: CSV, Excel, Parquet, JSON, JSON Lines, SAS, Stata or SPSS, as it is or in gzip or zip.

    `notes` tells what the reader decided, and the query parameters override it.
    """
    async with receive_file(request) as file:
        name, limits = query.name or file.filename, request.app.state.settings.table_limits
        dataset = await run_heavy(request, store.create, database, file.path, query.options(), limits, name)
    response.headers["Location"] = f"/datasets/{dataset.id}"
    return dataset


@router.get("/datasets")
def list_datasets(paging: PagingQuery) -> Page[Dataset]:
    return paging.page(select(DatasetRow), lambda _, rows: map(store.describe, rows))


@router.get("/datasets/{dataset_id}", responses=problems(404))
def get_dataset(dataset_id: str, database: DatabaseDep) -> Dataset:
    with database.read() as session:
        return store.describe(DatasetRow.find(session, dataset_id))


@router.get("/datasets/{dataset_id}/preview", responses=problems(404))
def preview_dataset(dataset_id: str, database: DatabaseDep) -> Preview:
    """The first rows as they were read, and the values of the columns that have few."""
    with database.read() as session:
        return Preview.model_validate(DatasetRow.find(session, dataset_id).details["preview"])


@router.get("/datasets/{dataset_id}/proposal", responses=problems(404, 429))
async def get_proposal(
    request: Request,
    dataset_id: str,
    database: DatabaseDep,
    label: Annotated[str | None, Query(description="The outcome column, if you know it.")] = None,
) -> Proposal:
    """The job's spec that the file suggests, with a reason for each option, and what it leaves for you to say."""
    size = await run_in_threadpool(store.size_in_memory, database, [dataset_id])
    return await run_heavy(request, propose_for, database, dataset_id, label, extra_bytes=size)


@router.delete("/datasets/{dataset_id}", status_code=204, responses=problems(404, 409))
def delete_dataset(dataset_id: str, database: DatabaseDep) -> None:
    """Remove the rows from storage. Refused while a queued or running job needs them; models and reports stay."""
    store.delete(database, dataset_id)
