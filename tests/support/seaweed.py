"""A real S3 server on loopback. conda-forge has it as `seaweedfs`."""

import json
import os
import shutil
import socket
import subprocess
import time
import urllib.request
from contextlib import ExitStack, suppress

import pyarrow.fs

ACCESS_KEY, SECRET_KEY = "dummy-access-key", "dummy-secret-key"
# With these, no library looks for credentials or an endpoint anywhere else, such as at a cloud's metadata address.
NO_LOOK_UPS = {
    "AWS_ACCESS_KEY_ID": ACCESS_KEY,
    "AWS_SECRET_ACCESS_KEY": SECRET_KEY,
    "AWS_REGION": "us-east-1",
    "AWS_EC2_METADATA_DISABLED": "true",
    "AWS_CONFIG_FILE": os.devnull,
    "AWS_SHARED_CREDENTIALS_FILE": os.devnull,
    "HF_UPDATE_DOWNLOAD_COUNTS": "0",
    "HF_HUB_DISABLE_TELEMETRY": "1",
    "NO_PROXY": "127.0.0.1",
}
PORTS = [f"{part}.port{kind}" for part in ("master", "volume", "filer", "s3") for kind in ("", ".grpc")]
START_SECONDS = 120


def is_installed():
    return shutil.which("weed") is not None


class Seaweed:
    """Put `environment` in force before `start`."""

    def __init__(self, folder):
        self.folder = folder
        with ExitStack() as stack:
            sockets = [stack.enter_context(socket.create_server(("127.0.0.1", 0))) for _ in PORTS]
            self.ports = {name: own.getsockname()[1] for name, own in zip(PORTS, sockets, strict=True)}
        self.port = self.ports["s3.port"]
        self.environment = NO_LOOK_UPS | {"AWS_ENDPOINT_URL_S3": f"http://127.0.0.1:{self.port}"}

    def start(self):
        keys = [{"accessKey": ACCESS_KEY, "secretKey": SECRET_KEY}]
        identity = {"name": "tests", "credentials": keys, "actions": ["Admin", "Read", "List", "Write"]}
        self.folder.mkdir(parents=True, exist_ok=True)
        (self.folder / "s3.json").write_text(json.dumps({"identities": [identity]}))
        options = self.ports | {
            **dict.fromkeys(("ip", "ip.bind", "s3.ip.bind"), "127.0.0.1"),
            "dir": ".",
            "master.telemetry": "false",
            "master.peers": "none",  # or else it spends seconds on electing itself
            "master.volumeSizeLimitMB": 1024,
            "volume.max": 100,
            "filer.localSocket": "filer.sock",
            "s3.localSocket": "s3.sock",
            "s3.config": "s3.json",
            "s3.port.iceberg": 0,
        }
        with (self.folder / "log").open("w") as log:
            words = ["weed", "server", "-s3", *(f"-{name}={value}" for name, value in options.items())]
            self.process = subprocess.Popen(words, cwd=self.folder, stdout=log, stderr=log)
        self.files = pyarrow.fs.S3FileSystem(
            endpoint_override=self.environment["AWS_ENDPOINT_URL_S3"],
            region="us-east-1",
            allow_bucket_creation=True,
            allow_delayed_open=True,
        )
        deadline = time.monotonic() + START_SECONDS
        while self.process.poll() is None and time.monotonic() < deadline:
            with suppress(OSError):
                urllib.request.urlopen(f"http://127.0.0.1:{self.port}/status", timeout=1).close()
                self.files.create_dir("bucket")
                return self.write("s3://bucket/ready", b"x" * 10_000)
            time.sleep(0.1)
        self.stop()
        raise RuntimeError(f"SeaweedFS did not start:\n{(self.folder / 'log').read_text()[-3000:]}")

    def stop(self):
        self.process.kill()
        self.process.wait()

    def write(self, url, data):
        with self.files.open_output_stream(url.removeprefix("s3://"), compression=None) as stream:
            stream.write(data)

    def read(self, url):
        with self.files.open_input_stream(url.removeprefix("s3://"), compression=None) as stream:
            return stream.read()

    def delete(self, url):
        self.files.delete_file(url.removeprefix("s3://"))

    def names(self, url):
        folder = url.removeprefix("s3://")
        entries = self.files.get_file_info(pyarrow.fs.FileSelector(folder, recursive=True, allow_not_found=True))
        return {entry.path.removeprefix(f"{folder}/") for entry in entries if entry.is_file}
