"""Where credentials come from, and their renewal. Every source is a mock on loopback."""

import json
import re
import sys
import time
from datetime import UTC, datetime
from pathlib import Path
from urllib.parse import parse_qsl

import boto3
import pytest
from botocore.auth import SigV4Auth
from botocore.awsrequest import AWSRequest
from botocore.credentials import Credentials
from support.programs import wait_until
from support.proxy import Drop, Reply, error, first
from support.s3_driver import fails

ROLE = "arn:aws:iam::123456789012:role/"
SOON_TO_EXPIRE = 3301  # seconds into an hour's life: keys are renewed in their last five minutes
ROLES_PATH = "/latest/meta-data/iam/security-credentials/"


def signer_of(request):
    match = re.search("Credential=(.*?)/", request.headers.get("authorization", ""))
    return match and match[1]


def profile_keys(name):
    return f"aws_access_key_id = {name}\naws_secret_access_key = secret-of-{name}\n"


class Cloud:
    """S3, STS, a container's agent and an instance's metadata service, and the files in a home."""

    def __init__(self, mock, connect, monkeypatch):
        self.connect_to, self.monkeypatch = connect, monkeypatch
        self.home = Path.home()
        self.lifetime, self.suffix = 3600, ""
        self.s3 = mock(lambda _: Reply(200, b"content"))
        self.sts = mock(self.answer_as_sts)
        self.agent = mock(lambda _: Reply(200, json.dumps(self.keys("container", "Token")).encode()))
        self.instance = mock(self.answer_as_instance)
        self.set(
            AWS_DEFAULT_REGION="eu-west-1",
            AWS_ENDPOINT_URL=self.s3.endpoint,
            AWS_ENDPOINT_URL_STS=self.sts.endpoint,
            AWS_EC2_METADATA_SERVICE_ENDPOINT=self.instance.endpoint + "/",
            AWS_METADATA_SERVICE_TIMEOUT="30",
        )
        (self.home / ".aws").mkdir()
        self.write("token", "a.web+token=")
        self.write("my helper.py", "import sys; print(open(sys.argv[1]).read())")
        self.issue_by_process()

    def fill(self, text):
        process = f"{sys.executable} \"{self.home}/my helper.py\" '{self.home}/process output'"
        return text.format(home=self.home, agent=self.agent.endpoint, process=process)

    def set(self, **variables):
        for name, value in variables.items():
            self.monkeypatch.setenv(name, self.fill(value))

    def write(self, name, text):
        (self.home / f"{name}.new").write_text(text)
        (self.home / f"{name}.new").rename(self.home / name)

    def arrange(self, config="", credentials="", **variables):
        self.write(".aws/config", self.fill(config))
        self.write(".aws/credentials", credentials)
        self.set(**variables)

    def keys(self, name, token_field):
        name += self.suffix
        return {
            "AccessKeyId": name,
            "SecretAccessKey": f"secret-of-{name}",
            token_field: f"token-of-{name}",
            "Expiration": datetime.fromtimestamp(time.time() + self.lifetime, UTC).isoformat(),
        }

    def issue_by_process(self):
        self.write("process output", json.dumps({"Version": 1, **self.keys("process", "SessionToken")}))

    def answer_as_sts(self, request):
        """The key's id tells the role and who assumed it."""
        form = dict(parse_qsl(request.body.decode()))
        keys = self.keys(
            f"{form['RoleArn'].removeprefix(ROLE)}.{signer_of(request) or 'web'}", "SessionToken"
        )
        fields = "".join(f"<{name}>{value}</{name}>" for name, value in keys.items())
        result = "<{0}Response><{0}Result><Credentials>{1}</Credentials></{0}Result></{0}Response>"
        return Reply(200, result.format(form["Action"], fields).encode())

    def answer_as_instance(self, request):
        if (request.method, request.path) == ("PUT", "/latest/api/token"):
            valid = 1 <= int(request.headers.get("x-aws-ec2-metadata-token-ttl-seconds", 0)) <= 21600
            return Reply(200, b"session") if valid else Reply(400)
        if request.headers.get("x-aws-ec2-metadata-token") != "session":
            return Reply(401)
        keys = json.dumps({"Code": "Success", **self.keys("instance", "Token")}).encode()
        return {ROLES_PATH: Reply(200, b"a+role"), ROLES_PATH + "a+role": Reply(200, keys)}.get(request.path)

    def connect(self, **options):
        return self.connect_to("s3://bucket", **options)

    def signer(self, backend):
        assert backend.get("a") == b"content"
        return signer_of(self.s3.requests[-1])


@pytest.fixture
def cloud(guard, mock, connect, monkeypatch):
    return Cloud(mock, connect, monkeypatch)


def assert_signed(request, service):
    """Signs the request again with botocore, and with the secret that belongs to its key."""
    given = request.headers["authorization"]
    names = re.search("SignedHeaders=(.*?),", given)[1].split(";")
    assert {name for name in request.headers if name.startswith("x-amz-")} <= set(names)
    url = f"http://{request.headers['host']}{request.target}"
    again = AWSRequest(request.method, url, {name: request.headers[name] for name in names}, request.body)
    again.context["timestamp"] = request.headers["x-amz-date"]
    auth = SigV4Auth(Credentials("", f"secret-of-{signer_of(request)}"), service, "eu-west-1")
    assert given.endswith(auth.signature(auth.string_to_sign(again, auth.canonical_request(again)), again))


VARIABLES = {"AWS_ACCESS_KEY_ID": "variables", "AWS_SECRET_ACCESS_KEY": "secret-of-variables"}
WEB = {"AWS_WEB_IDENTITY_TOKEN_FILE": "{home}/token", "AWS_ROLE_ARN": ROLE + "pod"}
CONTAINER = {"AWS_CONTAINER_CREDENTIALS_FULL_URI": "{agent}/keys?id=1"}
INSTANCE = {"AWS_EC2_METADATA_DISABLED": "false"}  # with the endpoint that Cloud has set
PROCESS = {"config": "[default]\ncredential_process = {process}\n"}
FILE = {"credentials": "[default]\n" + profile_keys("file") + "[other]\n" + profile_keys("other")}
CONFIG = "[default]\n" + profile_keys("config")
ASSUME = f"[default]\nrole_arn = {ROLE}admin\n"
CHAIN = f"{ASSUME}source_profile = b\n[profile b]\nrole_arn = {ROLE}b\nsource_profile = other"


@pytest.mark.parametrize(
    ("setting", "profile", "wanted"),
    [
        ({}, None, None),
        (INSTANCE, None, "instance"),
        (INSTANCE | CONTAINER, None, "container"),
        (CONTAINER | {"config": CONFIG}, None, "config"),
        ({"config": CONFIG + "credential_process = {process}\n"}, None, "process"),
        (PROCESS | FILE, None, "file"),
        (FILE | WEB, None, "pod.web"),
        (FILE | WEB | VARIABLES, None, "variables"),
        (FILE | {"AWS_PROFILE": "other"}, None, "other"),
        (FILE | VARIABLES | {"AWS_PROFILE": "other"}, None, "variables"),
        (FILE | VARIABLES | WEB, "other", "other"),
        ({"config": '# top\n[profile "a b"]\r\ns3 =\n  x = 1\n' + profile_keys("spaced")}, "a b", "spaced"),
        ({"config": ASSUME + "web_identity_token_file = {home}/token\n"}, None, "admin.web"),
        (FILE | WEB | {"config": ASSUME + "source_profile = other\n"}, None, "admin.other"),
        (FILE | {"config": ASSUME + "source_profile = default\n"}, None, "admin.file"),
        (CONTAINER | {"config": ASSUME + "credential_source = EcsContainer\n"}, None, "admin.container"),
        (INSTANCE | {"config": ASSUME + "credential_source = Ec2InstanceMetadata\n"}, None, "admin.instance"),
        (
            FILE | {"config": CHAIN},
            None,
            "admin.b.other",
        ),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_the_chain_picks_what_botocore_picks(cloud, setting, profile, wanted):
    cloud.arrange(**setting)
    assert cloud.signer(cloud.connect(profile=profile)) == wanted
    for request in cloud.sts.requests:
        if signer_of(request):
            assert_signed(request, "sts")

    theirs = boto3.Session(profile_name=profile).get_credentials()
    assert (theirs and theirs.access_key) == wanted
    if wanted:
        assert cloud.s3.requests[-1].headers.get("x-amz-security-token") == theirs.token
        assert_signed(cloud.s3.requests[-1], "s3")


def test_options_outrank_everything_and_a_session_token_goes_along(cloud):
    cloud.arrange(**VARIABLES, AWS_SESSION_TOKEN="from variables\n")
    assert cloud.signer(cloud.connect()) == "variables"
    assert cloud.signer(cloud.connect(access_key_id="given", secret_access_key="s")) == "given"
    assert [r.headers.get("x-amz-security-token") for r in cloud.s3.requests] == ["from variables", None]


def test_what_sts_is_asked(cloud):
    cloud.arrange(**WEB, AWS_ROLE_SESSION_NAME="job")
    cloud.signer(cloud.connect())
    cloud.arrange(ASSUME + "source_profile = other\nexternal_id = x&y\nduration_seconds = 900\n", **FILE)
    cloud.signer(cloud.connect())
    web, assume = (dict(parse_qsl(request.body.decode())) for request in cloud.sts.requests)
    assert web == {
        "Action": "AssumeRoleWithWebIdentity",
        "Version": "2011-06-15",
        "RoleArn": ROLE + "pod",
        "RoleSessionName": "job",
        "WebIdentityToken": "a.web+token=",
    }
    assert (assume["Action"], assume["ExternalId"], assume["DurationSeconds"]) == ("AssumeRole", "x&y", "900")


def test_a_containers_token_file_outranks_its_token(cloud):
    cloud.arrange(**CONTAINER, AWS_CONTAINER_AUTHORIZATION_TOKEN="Basic plain")
    cloud.signer(cloud.connect())
    cloud.set(AWS_CONTAINER_AUTHORIZATION_TOKEN_FILE="{home}/token")
    cloud.signer(cloud.connect())
    assert [r.headers["authorization"] for r in cloud.agent.requests] == ["Basic plain", "a.web+token="]
    assert cloud.agent.requests[0].target == "/keys?id=1"


TEMPORARY = [
    pytest.param(PROCESS, "process", id="process"),
    pytest.param(WEB, "pod.web", id="web"),
    pytest.param(CONTAINER, "container", id="container"),
    pytest.param(INSTANCE, "instance", id="instance"),
]


@pytest.mark.parametrize(("setting", "name"), TEMPORARY)
def test_keys_are_renewed_before_they_expire(cloud, setting, name):
    cloud.arrange(**setting)
    backend = cloud.connect()
    assert cloud.signer(backend) == name
    cloud.lifetime, cloud.suffix = 7200, "-new"
    cloud.issue_by_process()
    backend.call("skip", seconds=SOON_TO_EXPIRE)
    wait_until(lambda: cloud.signer(backend) != name, seconds=120)  # while the old ones are still good
    assert_signed(cloud.s3.requests[-1], "s3")


def test_good_keys_are_fetched_once_and_refused_ones_once_more(cloud):
    cloud.arrange(**CONTAINER)
    backend = cloud.connect()
    for _ in range(3):
        cloud.signer(backend)
    assert len(cloud.agent.requests) == 1

    cloud.suffix = "-new"
    cloud.s3.rule = lambda r: Reply(200, bytes(50)) if "-new" in signer_of(r) else error(400, "ExpiredToken")
    assert backend.read("a", length=1, count=50) == bytes(50)
    assert len(cloud.agent.requests) == 2


def test_a_credentials_file_is_read_again_when_its_keys_have_expired(cloud):
    cloud.arrange(**FILE)
    backend = cloud.connect()
    cloud.signer(backend)
    cloud.s3.rule = lambda r: error(400, "ExpiredToken") if signer_of(r) == "file" else Reply(200, b"content")
    with fails("DENIED", "the credentials from the credentials file are wrong or have expired"):
        backend.get("a")
    cloud.arrange(credentials="[default]\n" + profile_keys("fresh"))
    assert cloud.signer(backend) == "fresh"


def test_a_failed_renewal_leaves_the_old_keys_while_they_last(cloud):
    cloud.arrange(**CONTAINER)
    backend = cloud.connect()
    cloud.signer(backend)
    cloud.agent.rule = lambda _: Reply(403)
    threads = backend.status_field("Threads")
    backend.call("skip", seconds=SOON_TO_EXPIRE)
    assert cloud.signer(backend) == "container"
    wait_until(lambda: len(cloud.agent.requests) > 1 and backend.status_field("Threads") <= threads)
    assert [cloud.signer(backend) for _ in range(5)] == ["container"] * 5  # though the renewal has failed
    backend.call("skip", seconds=cloud.lifetime - SOON_TO_EXPIRE)
    with fails("DENIED", "the container's service: it answered HTTP 403"):
        cloud.signer(backend)
    assert len(cloud.agent.requests) <= 3


@pytest.mark.parametrize(
    ("setting", "source", "fault"),
    [
        (WEB, "sts", error(400, "IDPCommunicationError")),
        (CONTAINER, "agent", Drop()),
        (INSTANCE, "instance", Reply(503)),
    ],
)
def test_a_busy_source_is_asked_again(cloud, setting, source, fault):
    cloud.arrange(**setting)
    server = getattr(cloud, source)
    usual, faults = server.rule, first(fault, fault)
    server.rule = lambda request: faults(request) or usual(request)
    assert cloud.signer(cloud.connect())


@pytest.mark.parametrize(
    ("setting", "source"),
    [(WEB, "STS"), (CONTAINER, "container credentials"), (INSTANCE, "instance metadata")],
)
def test_a_trace_names_the_source_and_shows_nothing_that_it_was_sent(cloud, capfd, setting, source):
    cloud.arrange(**setting, FLOEBERG_LOG="debug")
    assert cloud.signer(cloud.connect())
    *asked, read = capfd.readouterr().err.splitlines()
    form = r"floeberg: [A-Z]+ '{}' range=all status=200 time=[0-9.]+ms attempt=1"
    assert asked
    assert all(re.fullmatch(form.format(source), line) for line in asked)
    assert re.fullmatch(form.format("s3://bucket/a"), read)


def test_a_machine_without_a_role_is_anonymous(cloud):
    cloud.arrange(**INSTANCE)
    cloud.instance.rule = lambda request: Reply(200, b"session") if request.method == "PUT" else None
    assert cloud.signer(cloud.connect()) is None
    cloud.instance.rule = lambda _: Drop()
    assert cloud.signer(cloud.connect()) is None


def test_waiting_for_credentials_can_be_interrupted_and_closed(cloud, mark):
    cloud.arrange(f"[default]\ncredential_process = sh -c 'touch {mark}; exec sleep 200'\n")
    with fails("INTERRUPTED"):
        cloud.connect().get("a", interrupt_on=mark)


def command(line):
    return {"config": f"[default]\ncredential_process = {line}\n"}


@pytest.mark.parametrize(
    ("setting", "status", "pattern"),
    [
        ({"AWS_ACCESS_KEY_ID": "id"}, "DENIED", "the secret access key is missing"),
        (VARIABLES | {"AWS_SESSION_TOKEN": "a\nHIDDEN: b"}, "DENIED", "control character"),
        ({"AWS_PROFILE": "gone"}, "INVALID", "profile 'gone' is in neither"),
        ({"credentials": "[default]\nHIDDEN\n"}, "INVALID", "line 2 of .*credentials"),
        (command("false HIDDEN"), "DENIED", "'false' exited with status 1"),
        (command("./no-such-program"), "DENIED", "cannot run './no-such-program'"),
        (command("echo HIDDEN"), "DENIED", "bad JSON"),
        (command("echo {{}}"), "DENIED", "Version"),
        (command("echo 'HIDDEN"), "DENIED", "open quote"),
        (command("yes HIDDEN"), "IO", "too large"),
        ({"config": "[default]\nsso_session = work\n"}, "DENIED", "aws configure export-credentials"),
        ({"config": ASSUME + "source_profile = default\n"}, "DENIED", "circle"),
        ({"config": ASSUME}, "DENIED", "no source_profile"),
        (WEB | {"AWS_WEB_IDENTITY_TOKEN_FILE": "{home}/gone"}, "DENIED", "web identity: cannot read"),
        (WEB, "DENIED", "STS refused the role .*pod.*400 InvalidIdentityToken"),
        (CONTAINER | {"AWS_CONTAINER_AUTHORIZATION_TOKEN": "a\r\nHIDDEN: b"}, "DENIED", "line break"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_broken_source_is_named_and_shows_no_secret(cloud, setting, status, pattern):
    cloud.arrange(**setting)
    cloud.sts.rule = lambda _: error(400, "InvalidIdentityToken", "HIDDEN")
    with fails(status, pattern) as failure:
        cloud.connect().get("a")
    assert "HIDDEN" not in str(failure.value)
    assert not cloud.s3.requests


def test_a_profile_names_the_endpoint_and_the_region(cloud, monkeypatch):
    monkeypatch.delenv("AWS_DEFAULT_REGION")
    services = f"[services own]\ns3 =\n  endpoint_url = {cloud.s3.endpoint}/base/\n"
    cloud.arrange(f"{CONFIG}region = ap-south-1\nservices = own\nendpoint_url = {{agent}}\n{services}")
    monkeypatch.delenv("AWS_ENDPOINT_URL")
    cloud.signer(cloud.connect())
    assert cloud.s3.requests[0].path == "/base/bucket/a"
    assert "/ap-south-1/s3/" in cloud.s3.requests[0].headers["authorization"]
