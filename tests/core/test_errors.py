from evaluator.core.errors import missing_extra


def test_the_command_for_a_missing_extra_keeps_those_of_a_uv_tool(tmp_path, monkeypatch):
    monkeypatch.setattr("sys.prefix", str(tmp_path))
    assert 'pip install "batch-evaluator[ray] @ ' in str(missing_extra("ray", "--ray"))
    receipt = '[tool]\nrequirements = [{name = "batch-evaluator", extras = ["local"]}]'
    (tmp_path / "uv-receipt.toml").write_text(receipt)
    assert 'uv tool install "batch-evaluator[local,ray] @ ' in str(missing_extra("ray", "--ray"))
