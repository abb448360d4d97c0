"""Finds, downloads or converts the GGUF file for the name after `local:`."""

import re
import shutil
from collections.abc import Callable
from pathlib import Path

import huggingface_hub
import huggingface_hub.utils

from optimizer.errors import InputError, one_line
from optimizer.models.providers.local_gguf_conversion import (
    CHECKPOINT_FILES,
    TEMPLATE_FILE,
    architecture,
    convert,
)
from optimizer.models.role import Role

DEFAULT = "HuggingFaceTB/SmolLM2-1.7B-Instruct"


class Weights:
    """The name is a file, a checkpoint's folder, `owner/model` or `owner/model/file.gguf`."""

    def __init__(self, role: Role, say: Callable[[str], None]) -> None:
        self._role, self._say = role, say
        self.name = role.settings.name or DEFAULT
        self._path = role.config.folder / Path(self.name).expanduser()
        owner, model, self._file = [*self.name.split("/", 2), "", ""][:3]
        self._repository = f"{owner}/{model}"
        on_hub = re.fullmatch(r"\w[\w.-]*/[\w.-]+", self._repository) and (
            self._file.endswith(".gguf") if self._file else not model.endswith(".gguf")
        )
        # With such a folder beside the config, this is a mistyped path and not a hub name.
        mistyped = self._file and (role.config.folder / owner).is_dir()
        if not self._path.exists() and (mistyped or not on_hub):
            raise role.error(
                f"there is no file {self._path}. Give a GGUF file, or a hub name as "
                '"local:owner/model" or "local:owner/model/file.gguf".'
            )

    def fetch(self) -> Path:
        if self._path.is_file():
            return self._path
        try:
            if self._path.is_dir():
                self._check_files()
                return self._converted(self._path, self._path / "model-q8_0.gguf")
            return self._from_hub()
        except InputError:
            raise
        except Exception as error:  # The hub's client raises its own errors and its transport's.
            raise self._role.error(
                f"cannot get {self.name} ({one_line(error, 160)}). "
                "Check the name, the network and the disk, or give a GGUF file."
            ) from None

    def _from_hub(self) -> Path:
        huggingface_hub.utils.disable_progress_bars()
        huggingface_hub.logging.set_verbosity_error()
        home = Path(huggingface_hub.cached_assets_path("stripback", self._repository))
        ready = home / (self._file or "model-q8_0.gguf")
        if ready.exists():
            return ready
        if self._file:
            self._download(self._file, home)
            return ready
        *small, large = CHECKPOINT_FILES
        checkpoint = home / "checkpoint"
        for name in small:
            huggingface_hub.hf_hub_download(self._repository, name, local_dir=checkpoint)
        if self._check_family(checkpoint) == "granite":
            huggingface_hub.hf_hub_download(self._repository, TEMPLATE_FILE, local_dir=checkpoint)
        self._download(large, checkpoint)
        self._converted(checkpoint, ready)
        shutil.rmtree(checkpoint)
        return ready

    def _download(self, name: str, folder: Path) -> None:
        url = huggingface_hub.hf_hub_url(self._repository, name)
        size = huggingface_hub.get_hf_file_metadata(url).size or 0
        self._say(f"Downloading {self.name} ({size / 1e9:.1f} GB) from Hugging Face, once.")
        huggingface_hub.hf_hub_download(self._repository, name, local_dir=folder)

    def _converted(self, checkpoint: Path, out: Path) -> Path:
        if not out.exists():
            self._check_family(checkpoint)
            self._say("Converting it to GGUF, once.")
            convert(checkpoint, out)
        return out

    def _check_files(self) -> None:
        for name in CHECKPOINT_FILES:
            if not (self._path / name).exists():
                raise self._role.error(
                    f"the folder {self._path} has no {name}, so it is not a checkpoint. "
                    "Name the GGUF file itself."
                )

    def _check_family(self, checkpoint: Path) -> str:
        if not (family := architecture(checkpoint)):
            raise self._role.error(
                f"only SmolLM and dense Granite 4 checkpoints are converted, and {self.name} is "
                'neither. Name a GGUF build of it, as "local:owner/model/file.gguf".'
            )
        return family
