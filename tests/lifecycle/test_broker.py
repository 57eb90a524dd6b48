import ssl

import pytest
from celery import Celery

from schemas.settings import Settings
from worker.app import configuration


@pytest.mark.parametrize("query", ["", "?ssl_ca_certs=ca.pem"])
def test_a_worker_verifies_the_certificate_of_redis_over_tls(query):
    app = Celery(set_as_current=False)
    app.conf.update(configuration(Settings(broker_url=f"rediss://127.0.0.1/0{query}"), 1))
    # redis-py verifies unless it is told otherwise.
    required = app.connection_for_read().ssl.get("ssl_cert_reqs", "required")
    assert required in ("required", ssl.CERT_REQUIRED)
