"""The app's pages and actions."""

import asyncio
import secrets
from collections.abc import Mapping
from pathlib import Path
from typing import Any, get_args
from urllib.parse import quote

from starlette.applications import Starlette
from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import HTMLResponse, RedirectResponse, Response
from starlette.routing import Route

from optimizer.app.background_job import Job
from optimizer.commands import idea as ideas
from optimizer.errors import Incomplete, InputError, suggestion
from optimizer.report.html import Actions, render, run_page, run_url
from optimizer.runs import history
from optimizer.runs.folder import RunFolder
from optimizer.runs.result import Result
from optimizer.runs.review import Action
from optimizer.runtime.outputs import write_outputs

_ACTIONS: dict[str, Action | None] = {action: action for action in get_args(Action)}
_ACTIONS["undo"] = None


class ReviewApp:
    """Each request reads the files anew. None awaits between reading and writing them."""

    def __init__(self, folder: Path, config_path: Path | None) -> None:
        self._first, self._config_path = RunFolder(folder.resolve()), config_path
        self._token = secrets.token_urlsafe()
        self._jobs: dict[str, Job] = {}
        self.asgi = Starlette(
            routes=[
                Route("/", self._run),
                Route("/runs", self._runs),
                Route("/runs/{name}", self._run),
                Route("/runs/{name}/decide", self._decide, methods=["POST"]),
                Route("/runs/{name}/job", self._job),
                Route("/runs/{name}/job", self._start, methods=["POST"]),
                Route("/ideas", self._ideas),
                Route("/ideas", self._submit, methods=["POST"]),
            ],
            exception_handlers=dict.fromkeys(
                (InputError, Incomplete, HTTPException), self._problem
            ),
        )

    async def close(self) -> None:
        for job in self._jobs.values():
            job.task.cancel()
        await asyncio.gather(*(job.task for job in self._jobs.values()), return_exceptions=True)

    async def _runs(self, _request: Request) -> Response:
        results: dict[str, Result | str] = {}
        for name, folder in self._folders().items():
            try:
                results[name] = Result.read(folder)
            except InputError as error:
                results[name] = str(error)
        return self._page("runs", runs=results)

    async def _run(self, request: Request) -> Response:
        actions = Actions(self._token, request.query_params.get("reword", ""))
        return _html(run_page(self._open(request), actions))

    async def _decide(self, request: Request) -> Response:
        form = await self._form(request)
        run, (action, _, change) = self._idle(request), form.get("decision", "").partition(" ")
        if action not in _ACTIONS:
            raise InputError(f'"{action}" is no decision. {suggestion(action, _ACTIONS)}')
        run.decide(change, _ACTIONS[action], form.get("text", ""))
        write_outputs(run, run.config(self._given(run)))
        return RedirectResponse(f"{run_url(run.path.name)}#c{change}", 303)

    async def _start(self, request: Request) -> Response:
        command = (await self._form(request)).get("command", "")
        if command not in ("measure", "apply"):
            raise InputError("A page can only measure or apply.")
        run = self._idle(request)
        config = [f"--config={given}"] if (given := self._given(run)) else []
        self._jobs[run.path.name] = Job(command, [str(run.path), *config])
        return RedirectResponse(f"{run_url(run.path.name)}/job", 303)

    async def _job(self, request: Request) -> Response:
        if (name := request.path_params["name"]) not in self._jobs:
            return RedirectResponse(run_url(name), 303)
        return self._page("job", name=name, job=self._jobs[name])

    async def _ideas(self, request: Request) -> Response:
        return self._ideas_page(request.query_params)

    async def _submit(self, request: Request) -> Response:
        form, known = await self._form(request), self._first.outline.tools
        tools = [name for written in form.get("tools", "").split(",") if (name := written.strip())]
        fields = {key: form.get(key, "") for key in ("instruction", "when", "author")}
        try:
            if odd := [name for name in tools if name not in known]:
                raise InputError(f'There is no tool "{odd[0]}". {suggestion(odd[0], known)}')
            idea = ideas.draft({**fields, "tools": tools}, form.get("why", ""))
            name = quote(ideas.add(self._first.config(self._config_path), idea).stem)
        except InputError as error:
            return self._ideas_page(form, str(error))
        return RedirectResponse(f"/ideas?added={name}#idea-{name}", 303)

    def _ideas_page(self, form: Mapping[str, str], problem: str = "") -> Response:
        entries = ideas.entries(self._first.config(self._config_path), self._first.path.parent)
        values = {"tools": self._first.outline.tools, "added": form.get("added"), "form": form}
        return self._page(
            "ideas", 400 if problem else 200, entries=entries, problem=problem, **values
        )

    def _folders(self) -> dict[str, Path]:
        """Returns the runs beside the first and in its project's `runs/`, by name."""
        first = self._first.path
        project = (self._config_path or first / self._first.record.config).parent
        listed = {
            folder.name: folder for folder in history.listed(project / history.RUNS, first.parent)
        }
        return listed | {first.name: first}

    def _given(self, run: RunFolder) -> Path | None:
        """Returns --config only for runs of the first run's project."""
        return self._config_path if run.record.config == self._first.record.config else None

    def _open(self, request: Request) -> RunFolder:
        name = request.path_params.get("name", self._first.path.name)
        if not (folder := self._folders().get(name)):
            raise HTTPException(404, f'There is no run "{name}".')
        return RunFolder(folder)

    def _idle(self, request: Request) -> RunFolder:
        run = self._open(request)
        if (job := self._jobs.get(run.path.name)) and job.status is None:
            raise HTTPException(409, f"`stripback {job.command}` is using this run. Wait for it.")
        return run

    async def _form(self, request: Request) -> dict[str, str]:
        form = {key: str(value) for key, value in (await request.form(max_files=0)).items()}
        if not secrets.compare_digest(form.get("token", "").encode(), self._token.encode()):
            raise HTTPException(403, "This page is from an earlier start of the app. Load it anew.")
        return form

    async def _problem(self, _request: Request, error: Exception) -> Response:
        if isinstance(error, HTTPException):
            return self._page("problem", error.status_code, problem=error.detail)
        return self._page("problem", 400, problem=str(error))

    def _page(self, page: str, status: int = 200, /, **values: Any) -> Response:
        return _html(render(page, app=Actions(self._token), **values), status)


def _html(page: str, status: int = 200) -> Response:
    return HTMLResponse(page.encode(errors="backslashreplace"), status)
