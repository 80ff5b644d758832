"""Downloading a model's small files from the Hugging Face hub, with its errors turned into clear messages."""

from contextlib import suppress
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
    """Raise if the hub refuses `repo`. An unreachable hub is not an error, since the cache may hold all we need."""
    with suppress(HubUnreachable):
        fetch(repo, revision, "config.json")


def fetch(repo: str, revision: str | None, name: str) -> Path | None:
    """Download a file of the repository and return its path, or None if there is no such file."""
    try:
        return Path(huggingface_hub.hf_hub_download(repo, name, revision=revision))
    except errors.RemoteEntryNotFoundError:
        return None
    except errors.LocalEntryNotFoundError:
        # Offline, a model that is in the cache is assumed to be complete.
        if isinstance(huggingface_hub.try_to_load_from_cache(repo, "config.json", revision=revision), str):
            return None
        raise HubUnreachable(repo) from None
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
    except errors.HfHubHTTPError:
        raise HubUnreachable(repo) from None
