def test_the_fixture_notices_errors_and_requests_outside_the_folder(visit, tmp_path):
    (tmp_path / "site").mkdir()
    (tmp_path / "site/page.html").write_text(
        '<link rel=icon href="data:,"><img src="/x.png"><script>nothing()</script>'
    )
    visit(tmp_path / "site/page.html", served=True)
    assert {fault.partition(":")[0] for fault in visit.faults} == {"outside request", "console", "script"}
    visit.faults.clear()
