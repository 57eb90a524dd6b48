import pytest

TABLE = b"x,kind\n1.5,a\n,b\n2.5,a\n"


def test_a_dataset_is_profiled_listed_shown_and_removed(client):
    answer = client.post("/v1/datasets", files={"file": ("häuser.csv", TABLE)})
    dataset = answer.json()
    assert (answer.status_code, dataset["name"], dataset["rows"]) == (201, "häuser.csv", 3)
    profile = [(c["name"], c["type"], c["missing"], c["distinct"]) for c in dataset["columns"]]
    assert profile == [("x", "number", 1, 2), ("kind", "category", 0, 2)]
    path = answer.headers["Location"]
    assert client.get(path).json() == dataset
    assert client.get("/v1/datasets", params={"limit": 1}).json()["items"] == [dataset]
    assert client.delete(path).status_code == 204
    assert client.get(path).status_code == 404


def test_form_fields_reach_the_reader(client):
    dataset = client.upload(b"1:2\n3:4\n", header="true", separator=":", types={"2": "category"})
    assert [(c["name"], c["type"]) for c in dataset["columns"]] == [
        ("1", "number"),
        ("2", "category"),
    ]


@pytest.mark.parametrize(
    ("field", "value"),
    [
        ("header", "maybe"),
        ("separator", "ab"),
        ("decimal", ";"),
        ("encoding", "base64"),
        ("date_format", "DD/MM/YYYY"),
        ("types", "{"),
        ("types", '{"x": "float"}'),
        ("seperator", ";"),
    ],
)
def test_a_bad_form_field_is_named(client, field, value):
    answer = client.post("/v1/datasets", files={"file": TABLE}, data={field: value})
    assert (answer.status_code, answer.json()["code"]) == (422, "invalid_option")
    assert field in answer.json()["detail"]


def test_a_request_without_a_whole_file_is_refused(client):
    assert client.post("/v1/datasets", content=TABLE).status_code == 415
    assert (
        client.post("/v1/datasets", files={"header": (None, "true")}).json()["code"]
        == "missing_file"
    )
    cut = b'--b\r\nContent-Disposition: form-data; name="file"\r\n\r\n' + TABLE
    for body in (cut, b"no parts"):
        headers = {"Content-Type": "multipart/form-data; boundary=b"}
        assert client.post("/v1/datasets", content=body, headers=headers).status_code == 400
