"""Maps a model over files or array blocks on a Dask cluster. It needs the extra `onnxrun[dask]`."""

import os
import pickle
import sys
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any

import dask
import dask.array
import distributed

from . import _blocks, _coprocess
from ._errors import InvalidArgument
from ._session import InferenceSession

MOST_FILES_IN_A_TASK = 32
TASKS_FOR_EACH_THREAD = 4

File = str | os.PathLike[str]
Row = dict[str, Any]


def map_model(
    session: InferenceSession | File,
    items: Iterable[File | Mapping[str, File]] | dask.array.Array | Mapping[str, dask.array.Array],
    output: File | None = None,
    *,
    resume: bool = False,
    arguments: Sequence[str] = (),
    client: distributed.Client | None = None,
    progress: bool | None = None,
) -> list[Row]:
    """Runs the model on each item, and returns the rows of `onnxrun batch --json`, in the items' order.

    Items are files, or the blocks of a Dask array. A model with several inputs takes a dict of files for each
    item, or one dict of arrays. A bad item gets a row with its error, and the others go on.

    output: a folder, which every worker must see, for each item's results.
    resume: skip the items whose results are there and are not stale.
    arguments: for files, more options of `onnxrun batch`, such as ["--resize", "256"].
    progress: count the items on standard error; by default, if that is a terminal.
    """
    if not isinstance(session, InferenceSession):
        session = InferenceSession(session)
    if resume and output is None:
        raise InvalidArgument("resume needs an output folder")
    client = client or distributed.get_client()
    folder = None if output is None else os.path.abspath(output)
    shows_progress = sys.stderr.isatty() if progress is None else progress

    if isinstance(items, dask.array.Array | Mapping):
        if arguments:
            raise InvalidArgument("`arguments` are for files, not for array blocks")
        futures = submit_blocks(client, session, by_input(session, items), folder, resume)
        return gather(client, futures, len(futures), shows_progress)

    requests = [
        {name: os.path.abspath(file) for name, file in by_input(session, item).items()}
        for item in files_of(items)
    ]
    if folder:
        refuse_equal_stems(session, requests)
    command = _coprocess.Command(session._model, folder, resume, arguments)
    size = len(requests) // (TASKS_FOR_EACH_THREAD * max(sum(client.nthreads().values()), 1))
    size = min(max(size, 1), MOST_FILES_IN_A_TASK)
    shares = [requests[first : first + size] for first in range(0, len(requests), size)]
    try:
        return gather(
            client, client.map(command, shares, key=f"onnxrun-{command.token}"), len(requests), shows_progress
        )
    finally:
        client.run(_coprocess.close, command.token, on_error="ignore")


def by_input(session: InferenceSession, item: Any) -> dict[str, Any]:
    if isinstance(item, Mapping):
        return dict(item)
    names = [port.name for port in session.get_inputs()]
    if not names:
        raise InvalidArgument("the model has no input to give an item to")
    return {names[0]: item}


def files_of(items: Any) -> Iterable[Any]:
    if isinstance(items, str | os.PathLike):
        raise InvalidArgument(f"the items must be a list of files, not the one path {items}")
    return items


def refuse_equal_stems(session: InferenceSession, requests: list[dict[str, str]]) -> None:
    """One batch would notice this itself, but each worker sees only its own items."""
    names = [port.name for port in session._model.inputs]
    leading = [next((request[name] for name in names if name in request), "") for request in requests]
    for stem, count in Counter(Path(file).stem for file in leading).most_common(1):
        if count > 1:
            raise InvalidArgument(f"{count} items are named {stem}.*, so their results would take one place")


def submit_blocks(
    client: distributed.Client,
    session: InferenceSession,
    arrays: dict[str, Any],
    folder: str | None,
    resume: bool,
) -> list[distributed.Future]:
    if not all(isinstance(array, dask.array.Array) for array in arrays.values()):
        raise InvalidArgument("a dict must hold Dask arrays; for files, give a list of dicts")
    grids = {
        array.numblocks[: max((axis + 1 for axis, n in enumerate(array.numblocks) if n > 1), default=0)]
        for array in arrays.values()
    }
    if len(grids) != 1:
        raise InvalidArgument("the arrays must be cut into the same blocks")
    # As bytes, so that only the workers load it.
    model = dask.delayed(pickle.dumps(session._model), traverse=False)
    digest = _blocks.digest_of(session._model) if folder else b""
    blocks = zip(*(array.to_delayed().ravel() for array in arrays.values()), strict=True)
    run = dask.delayed(_blocks.run_block)
    return client.compute(
        [
            run(model, digest, f"block{index}", dict(zip(arrays, parts, strict=True)), folder, resume)
            for index, parts in enumerate(blocks)
        ]
    )


def gather(
    client: distributed.Client, futures: list[distributed.Future], total: int, shows_progress: bool
) -> list[Row]:
    rows: dict[Any, list[Row]] = {}
    done = failed = 0
    try:
        for future, share in distributed.as_completed(futures, with_results=True):
            rows[future.key] = share
            done += len(share)
            failed += sum(not row["ok"] for row in share)
            if shows_progress:
                print(
                    f"\r{done} of {total} items, {failed} failed", end="\n" * (done == total), file=sys.stderr
                )
    finally:
        client.cancel(futures)
    return [row for future in futures for row in rows[future.key]]
