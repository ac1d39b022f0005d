"""Downloads files, with hash verification, retries, a cache and an optional local mirror."""

import os
import shutil
import tempfile
from pathlib import Path
from urllib.parse import unquote, urlsplit

# Lazy, because planning a run imports this module and these take a quarter of a second.
lazy import requests
lazy import urllib3

from separatrix import paths
from separatrix.errors import StudyError, require
from separatrix.utils.io import compute_sha256

MIRROR_ENV_VAR = "SEPARATRIX_MIRROR"
_MAX_ATTEMPTS = 3
_BACKOFF_SECONDS = 0.5
_MAX_RETRY_AFTER_SECONDS = 120
_RETRIED_STATUSES = (429, *range(500, 600))
_CONNECT_TIMEOUT_SECONDS = 3
_READ_TIMEOUT_SECONDS = 30


def is_url(source: str) -> bool:
    return source.lower().startswith(("http://", "https://"))


def get_cache_path(url: str, sha256: str, cache_directory: Path = paths.DOWNLOADS) -> Path:
    """Return the path at which `fetch_file` stores the file."""
    file_name = Path(unquote(urlsplit(url).path)).name
    return cache_directory / sha256[:16] / (file_name if file_name.strip(".") else "download")


def fetch_file(url: str, sha256: str, cache_directory: Path = paths.DOWNLOADS) -> Path:
    """Get a file from the cache, the mirror directory or the server, in that order.

    Parameters
    ----------
    url : str
    sha256 : str
        The expected hash of the content, in hexadecimal.
    cache_directory : Path

    Returns
    -------
    Path
        The verified file in the cache.

    Raises
    ------
    StudyError
        If the download fails or the hash differs. No partial file remains.
    """
    cache_path = get_cache_path(url, sha256, cache_directory)
    if cache_path.is_file() and compute_sha256(cache_path) == sha256:
        return cache_path
    cache_path.parent.mkdir(parents=True, exist_ok=True)
    mirror_directory = os.environ.get(MIRROR_ENV_VAR)
    mirror_path = Path(mirror_directory, cache_path.name) if mirror_directory else None
    with tempfile.TemporaryDirectory(dir=cache_path.parent) as temporary_directory:
        partial_path = Path(temporary_directory, cache_path.name)
        if mirror_path is None or not mirror_path.is_file():
            _download_file(url, sha256, partial_path)
        else:
            require(
                compute_sha256(mirror_path) == sha256,
                f"{mirror_path} does not have the sha256 {sha256}. "
                f"Replace it with the file at {url}.",
            )
            shutil.copyfile(mirror_path, partial_path)
        return partial_path.replace(cache_path)


def _download_file(url: str, sha256: str, path: Path) -> None:
    decode_content = False  # start with the bytes that curl would save
    # urllib3 retries until a response starts. This loop repeats a truncated or corrupt body.
    for _ in range(_MAX_ATTEMPTS):
        try:
            _save_response(url, path, decode_content)
            if compute_sha256(path) == sha256:
                return
            cause = f"its content does not have the sha256 {sha256}"
            decode_content = not decode_content  # the hash may be of the file a browser saves
        except requests.HTTPError as error:
            status = getattr(error.response, "status_code", 500)
            cause = f"the server returned status {status}"
            break
        except requests.exceptions.SSLError:
            cause = (
                "the server's certificate cannot be verified, or it offers no secure connection "
                "(REQUESTS_CA_BUNDLE names further certificates to trust)"
            )
            break
        except requests.RequestException:
            cause = "the server cannot be reached, or its response is invalid"
            break
        except urllib3.exceptions.HTTPError:
            cause = "the transfer was interrupted"
    raise StudyError(
        f"cannot download {path.name} from {url}: {cause}. Check the URL and `sha256`, or "
        f"put the file in a directory and set {MIRROR_ENV_VAR} to that directory."
    )


def _save_response(url: str, path: Path, decode_content: bool) -> None:
    headers = {"Accept-Encoding": "identity"}
    timeouts = _CONNECT_TIMEOUT_SECONDS, _READ_TIMEOUT_SECONDS
    retry = urllib3.Retry(
        total=_MAX_ATTEMPTS - 1,
        other=0,  # such as a certificate error
        status_forcelist=_RETRIED_STATUSES,
        backoff_factor=_BACKOFF_SECONDS,
        retry_after_max=_MAX_RETRY_AFTER_SECONDS,
        raise_on_status=False,
    )
    with requests.Session() as session:
        for prefix in ("http://", "https://"):
            session.mount(prefix, requests.adapters.HTTPAdapter(max_retries=retry))
        with session.get(url, headers=headers, stream=True, timeout=timeouts) as response:
            response.raise_for_status()
            with path.open("wb") as stream:
                stream.writelines(response.raw.stream(decode_content=decode_content))
