"""Asking the Hugging Face hub for a model's small files, with its refusals put into words."""

from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

import huggingface_hub
from huggingface_hub import errors

from jdococr.errors import UserError


class HubUnreachable(UserError):
    def __init__(self, repo: str) -> None:
        super().__init__(
            f"{repo} is not a folder here, is not in the cache, and the hub did not supply it; "
            "check the network, or download it elsewhere and set model.path= to the folder"
        )


def require_access(repo: str, revision: str | None) -> None:
    """Raise if the hub refuses `repo`. No answer is not a refusal: the cache may hold all that we need."""
    with suppress(HubUnreachable):
        fetch(repo, revision, "config.json")


def fetch(repo: str, revision: str | None, name: str) -> Path | None:
    """A file of the repository, or None if it has no such file."""
    with refusals(repo, revision):
        try:
            return Path(huggingface_hub.hf_hub_download(repo, name, revision=revision))
        except errors.RemoteEntryNotFoundError:
            return None
        except errors.LocalEntryNotFoundError:
            # Offline, a model that is in the cache is taken to be there whole.
            if isinstance(huggingface_hub.try_to_load_from_cache(repo, "config.json", revision=revision), str):
                return None
            raise


@contextmanager
def refusals(repo: str, revision: str | None) -> Iterator[None]:
    try:
        yield
    except errors.GatedRepoError:
        raise UserError(
            f"{repo} is a gated model; accept its licence at https://huggingface.co/{repo}, then run `hf auth login`"
        ) from None
    except errors.RepositoryNotFoundError:
        raise UserError(
            f"{repo} is neither a folder here nor a model on the hub; check model.path, or `hf auth login` if private"
        ) from None
    except errors.RevisionNotFoundError:
        raise UserError(f"{repo} has no revision '{revision}'; check model.revision") from None
    except (errors.LocalEntryNotFoundError, errors.HfHubHTTPError):
        raise HubUnreachable(repo) from None
