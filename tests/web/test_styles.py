import re


def test_a_page_names_one_sheet_which_anyone_may_fetch_and_keep(client, member):
    (address,) = re.findall(r'rel="stylesheet" href="(.*?)"', member().get("/").content.decode())
    sheet = client.get(address)
    assert b".workspace" in sheet.content
    assert "immutable" in sheet["Cache-Control"]
    assert "Vary" not in sheet
