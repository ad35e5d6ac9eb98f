"""Uses a server through pyvo. The arguments are a scene, the server's URL and a token."""

import datetime
import io
import sys
from collections.abc import Callable

import pyvo
import requests
from astropy.table import Table

scene, url, token = sys.argv[1:]
session = requests.Session()
session.auth = ("ann", token)

VOTABLE = """<VOTABLE version="1.3" xmlns="http://www.ivoa.net/xml/VOTable/v1.3"><RESOURCE type="results">
<INFO name="QUERY_STATUS" value="OK"/><TABLE><FIELD name="dec" datatype="double"/>
<DATA><TABLEDATA><TR><TD>-30.5</TD></TR></TABLEDATA></DATA></TABLE></RESOURCE></VOTABLE>"""


def script_job(script: str) -> pyvo.dal.AsyncTAPJob:
    created = session.post(f"{url}/uws/script/async", files={"script": script})
    return pyvo.dal.AsyncTAPJob(created.url, session=session)


def refusal(act: Callable[[], object]) -> str:
    try:
        act()
    except pyvo.dal.DALAccessError as error:
        return str(error)
    raise AssertionError("it was not refused")


def whole_life() -> None:
    service = pyvo.dal.TAPService(f"{url}/uws/tap", session=session)
    job = service.submit_job("first", runid="night 1")
    assert (job.phase, job.owner, job.uws_version, job.job.runid) == (
        "PENDING",
        "ann",
        "1.1",
        "night 1",
    )

    job.query = VOTABLE
    job.execution_duration = 120
    job.execution_duration = job.execution_duration.sec
    tomorrow = job.job.creationtime.datetime + datetime.timedelta(days=1)
    job.destruction = tomorrow
    job.upload(table=Table({"ra": [1.5]}))
    assert (job.query, job.execution_duration.sec) == (VOTABLE, 120)
    assert abs(job.destruction.datetime - tomorrow) < datetime.timedelta(milliseconds=1)
    upload = next(parameter for parameter in job.job.parameters if parameter.byreference)
    assert Table.read(io.BytesIO(session.get(upload.content).content), format="votable")["ra"][0] == 1.5

    job.run().wait().raise_if_error()
    assert job.fetch_result()["dec"][0] == -30.5
    assert job.result.size == len(VOTABLE) + 1
    assert service.run_async(VOTABLE)["dec"][0] == -30.5

    draft = service.submit_job("second")
    assert draft.quote is not None

    def listed(**filters: object) -> list[str]:
        return [summary.jobid for summary in service.get_job_list(**filters)]

    assert listed() == [draft.job_id, job.job_id]
    assert listed(phases=["COMPLETED", "ERROR"]) == [job.job_id]
    assert listed(last=1) == listed(after=job.job.creationtime.datetime) == [draft.job_id]

    failing = script_job("echo no such star >&2; exit 1").run().wait()
    assert "no such star" in refusal(failing.raise_if_error)
    endless = script_job("sleep 600").run()
    session.get(endless.url, params={"WAIT": "-1", "PHASE": "QUEUED"})
    assert endless.phase == "EXECUTING"
    assert endless.abort().phase == "ABORTED"

    address = job.url
    job.delete()
    assert "there is no job" in refusal(lambda: pyvo.dal.AsyncTAPJob(address, session=session))
    assert listed() == [draft.job_id]

    anonymous = pyvo.dal.TAPService(f"{url}/uws/tap")
    assert anonymous.run_async(VOTABLE)["dec"][0] == anonymous.run_sync(VOTABLE)["dec"][0] == -30.5


def long_wait() -> None:
    """The first attempt fails, and the server is killed under the second."""
    job = script_job(
        "[ -e tried ] || { touch tried; sleep 1; exit 1; }; touch again;"
        "until [ -e go ]; do sleep 0.02; done; echo attempt $TOWPATH_ATTEMPT"
    )
    job.run().wait().raise_if_error()
    print(session.get(job.result_uri).text, end="")


{"whole_life": whole_life, "long_wait": long_wait}[scene]()
