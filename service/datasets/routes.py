"""/v1/datasets"""

from fastapi import APIRouter, Request, Response
from fastapi.concurrency import run_in_threadpool

from schemas.datasets import Dataset, DatasetPage
from service.bodies import json_response, request_body
from service.datasets import service
from service.datasets.uploads import form_schema, receive
from service.dependencies import Caller, SettingsDep, StoreDep
from service.paging import PAGE_SIZE, Cursor, PageSize
from service.problems import problems

router = APIRouter(prefix="/v1/datasets", tags=["datasets"])


@router.post(
    "",
    status_code=201,
    response_model=Dataset,
    responses=problems(400, 413, 415, 422, 507),
    openapi_extra=request_body(form=form_schema()),
)
async def upload_dataset(
    request: Request, caller: Caller, store: StoreDep, settings: SettingsDep
) -> Response:
    """Read a CSV, TSV, Parquet, xlsx, JSON or JSON Lines file, gzipped or not, and profile it."""
    async with receive(request, settings) as upload:
        dataset = await run_in_threadpool(service.create_dataset, upload, settings, store, caller)
    response = json_response(dataset, 201)
    response.headers["Location"] = f"{router.prefix}/{dataset.id}"
    return response


@router.get("", responses=problems(422))
def list_datasets(
    caller: Caller, store: StoreDep, limit: PageSize = PAGE_SIZE, cursor: Cursor = None
) -> DatasetPage:
    """Newest first."""
    return store.datasets.page(owner=caller, limit=limit, cursor=cursor)


@router.get("/{dataset_id}", responses=problems(404))
def get_dataset(dataset_id: str, caller: Caller, store: StoreDep) -> Dataset:
    """A dataset's columns, and how its file was read."""
    return store.datasets.get(dataset_id, owner=caller)


@router.delete("/{dataset_id}", status_code=204, responses=problems(404, 409))
def delete_dataset(dataset_id: str, caller: Caller, store: StoreDep) -> None:
    """Remove a dataset that no unfinished job needs. Its jobs still predict."""
    store.datasets.delete(dataset_id, owner=caller)
