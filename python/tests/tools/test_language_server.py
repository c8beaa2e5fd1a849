"""`downhaul lsp`, driven by a real client. In a test's text, `|` is the cursor."""

import random

import pytest
import pytest_lsp
from lsprotocol import types as lsp
from pygls.exceptions import JsonRpcException

pytestmark = pytest.mark.asyncio

URI = "file:///mod%C3%A8le.mlir"
FILE = lsp.TextDocumentIdentifier(URI)
PROGRAM = """\
!row = tensor<3xf32>
func.func @main(%x: tensor<2x3xf32>) -> !row {
  %zero = stablehlo.constant dense<0.0> : tensor<f32>
  %t = stablehlo.transpose %x, dims = [1, 0] : (tensor<2x3xf32>) -> tensor<3x2xf32> loc("flip")
  %sum = stablehlo.reduce(%t init: %zero) applies stablehlo.add across dimensions = [1]
      : (tensor<3x2xf32>, tensor<f32>) -> !row
  %pair:2 = call @twice(%sum) : (!row) -> (!row, tensor<3xi1>)
  return %pair#0 : !row
}
func.func private @twice(%x: !row) -> (!row, tensor<3xi1>) {
  %y = stablehlo.add %x, %x : !row
  %less = stablehlo.compare LT, %x, %y : (!row, !row) -> tensor<3xi1>
  return %y, %less : !row, tensor<3xi1>
}
"""


@pytest_lsp.fixture(
    config=pytest_lsp.ClientServerConfig(server_command=["downhaul", "lsp"]),
)
async def client(lsp_client: pytest_lsp.LanguageClient):
    capabilities = pytest_lsp.client_capabilities("visual-studio-code")
    await lsp_client.initialize_session(lsp.InitializeParams(capabilities=capabilities))
    yield
    await lsp_client.shutdown_session()


def position(text, offset):
    lines = text[:offset].split("\n")
    return lsp.Position(len(lines) - 1, len(lines[-1].encode("utf-16-le")) // 2)


def offset(text, position):
    lines = text.split("\n")
    start = lines[position.line].encode("utf-16-le")[: 2 * position.character]
    return sum(len(line) + 1 for line in lines[: position.line]) + len(start.decode("utf-16-le"))


def spelling(text, range):
    return text[offset(text, range.start) : offset(text, range.end)]


def edited(text, edit):
    changes = [(offset(text, it.range.start), it) for it in edit.changes[URI]]
    for start, it in sorted(changes, key=lambda change: -change[0]):
        text = text[:start] + it.new_text + text[offset(text, it.range.end) :]
    return text


async def diagnostics(client):
    await client.wait_for_notification(lsp.TEXT_DOCUMENT_PUBLISH_DIAGNOSTICS)
    return list(client.diagnostics[URI])


async def show(client, text):
    item = lsp.TextDocumentItem(URI, "mlir", 1, text)
    client.text_document_did_open(lsp.DidOpenTextDocumentParams(item))
    return await diagnostics(client)


async def point(client, marked, text=PROGRAM):
    """Opens `text`, and returns the arguments for the cursor in the piece `marked`."""
    at = text.index(marked.replace("|", "")) + marked.index("|")
    await show(client, text)
    return {"text_document": FILE, "position": position(text, at)}


async def type_in(client, text, old, new):
    at = text.index(old)
    range = lsp.Range(position(text, at), position(text, at + len(old)))
    change = lsp.TextDocumentContentChangePartial(range, new)
    file = lsp.VersionedTextDocumentIdentifier(version=2, uri=URI)
    client.text_document_did_change(lsp.DidChangeTextDocumentParams(file, [change]))
    return text.replace(old, new, 1), await diagnostics(client)


@pytest.mark.parametrize(
    "text", [PROGRAM, "\ufeff" + PROGRAM.replace("\n", "\r\n"), "// é😀\n" + PROGRAM.rstrip()]
)
async def test_diagnostics_follow_the_typing(client, text):
    assert await show(client, text) == []
    text, [found] = await type_in(client, text, "[1, 0]", "[1, 1]")
    assert (found.code, found.severity) == ("stablehlo.transpose.C2", lsp.DiagnosticSeverity.Error)
    assert spelling(text, found.range) == "stablehlo.transpose"
    text, [_, found] = await type_in(client, text, "  %y = stablehlo.add", "  %y = stablehlo.ad")
    assert "did you mean `stablehlo.add`?" in found.message
    text, _ = await type_in(client, text, "[1, 1]", "[1, 0]")
    assert (await type_in(client, text, "ad %x", "add %x"))[1] == []


async def test_columns_count_units_of_utf16(client):
    text = 'func.func @f() attributes {a = "é😀"} { stablehlo.nope }'
    [found] = await show(client, text)
    assert spelling(text, found.range) == "stablehlo.nope"


async def test_the_compilers_own_attributes_are_checked(client):
    [found] = await show(client, "func.func @f() attributes {downhaul.nme} { return }")
    assert "downhaul.nme" in found.message


async def test_closing_clears_the_diagnostics(client):
    assert await show(client, "nonsense") != []
    client.text_document_did_close(lsp.DidCloseTextDocumentParams(FILE))
    assert await diagnostics(client) == []
    with pytest.raises(JsonRpcException, match="not open"):
        await client.text_document_hover_async(lsp.HoverParams(FILE, lsp.Position(0, 0)))


@pytest.mark.parametrize(
    ("marked", "wanted"),
    [
        ("(%|t init", ["%t : tensor<3x2xf32>", "`stablehlo.transpose` on line 4", "flip"]),
        ("%pa|ir:2", ["%pair#0 : tensor<3xf32>\n%pair#1 : tensor<3xi1>"]),
        ("add %x|,", ["%x : tensor<3xf32>", "An argument of `func.func`"]),
        ("stablehlo.trans|pose", ["**C2**", "`permutation`"]),
        ("call @tw|ice", ["@twice : (tensor<3xf32>) -> (tensor<3xf32>, tensor<3xi1>)"]),
        ("%pair#0 : !r|ow", ["tensor<3xf32>"]),
        ("dimen|sions", ["A required attribute of `stablehlo.reduce`"]),
    ],
)
async def test_hover(client, marked, wanted):
    hover = await client.text_document_hover_async(lsp.HoverParams(**await point(client, marked)))
    assert [text for text in wanted if text not in hover.contents.value] == []


BRANCHES = "func.func @f() {\n  cf.br ^next\n^next:\n  return\n}"
GENERIC = """"func.func"() <{function_type = () -> (), sym_name = "f"}> ({
  "func.call"() <{callee = @f}> : () -> ()
  "func.return"() : () -> ()
}) : () -> ()"""
UNFINISHED = PROGRAM.replace("dims = [1, 0] : (tensor<2x3xf32>)", "dims = [1, : (")
HEADLESS = PROGRAM.replace("@twice(%x: !row)", "@twice(%x: tensor<3x")


@pytest.mark.parametrize(
    ("text", "marked", "lines"),
    [
        (PROGRAM, "add %|x", [9, 10, 10, 11]),
        (PROGRAM, "@main(%|x", [1, 3]),
        (PROGRAM, "return %pair|#0", [6, 7]),
        (PROGRAM, "call @|twice", [9, 6]),
        (BRANCHES, "br ^n|ext", [2, 1]),
        (GENERIC, "@|f", [0, 1]),
        (UNFINISHED, "(%|t init", [3, 4]),
        (UNFINISHED, "transpose %|x", [1, 3]),
        (HEADLESS, "%x, %|y", [10, 11, 12]),
    ],
)
async def test_definition_and_references(client, text, marked, lines):
    cursor = await point(client, marked, text)
    definition = await client.text_document_definition_async(lsp.DefinitionParams(**cursor))
    assert (definition.uri, definition.range.start.line) == (URI, lines[0])
    for has_definition in True, False:
        asked = lsp.ReferenceParams(context=lsp.ReferenceContext(has_definition), **cursor)
        found = await client.text_document_references_async(asked)
        assert [it.range.start.line for it in found] == lines[not has_definition :]
    asked = lsp.DocumentHighlightParams(**cursor)
    assert len(await client.text_document_document_highlight_async(asked)) == len(lines)


async def test_rename(client):
    async def renamed(marked, name, text=PROGRAM):
        asked = lsp.RenameParams(new_name=name, **await point(client, marked, text))
        return edited(text, await client.text_document_rename_async(asked))

    assert await renamed("%|pair#0", "%y") == PROGRAM.replace("%pair", "%y")
    assert await renamed("@|twice", "double") == PROGRAM.replace("@twice", "@double")
    assert await renamed("@|f", "g", GENERIC) == GENERIC.replace('"f"', '"g"').replace("@f", "@g")
    for name, cause in ("sum", "is taken"), ("two words", "is no name"):
        with pytest.raises(JsonRpcException, match=cause):
            await renamed("%|pair#0", name)


@pytest.mark.parametrize("text", [PROGRAM, UNFINISHED, HEADLESS])
async def test_symbols(client, text):
    await show(client, text)
    found = await client.text_document_document_symbol_async(lsp.DocumentSymbolParams(FILE))
    assert [spelling(text, it.selection_range) for it in found] == ["@main", "@twice"]
    assert [(it.range.start.line, it.range.end.line) for it in found] == [(1, 8), (9, 13)]
    assert found[0].detail == "(tensor<2x3xf32>) -> tensor<3xf32>"


async def completions(client, line):
    text = PROGRAM.replace("  return %y", f"  {line.replace('|', '')}\n  return %y")
    asked = lsp.CompletionParams(**await point(client, line + "\n  return %y", text))
    return text, (await client.text_document_completion_async(asked)).items


@pytest.mark.parametrize("typed", ["", "stablehlo.ex", "exp"])
@pytest.mark.parametrize("start", ["%z = ", '%z = "', ""])
async def test_completion_of_ops(client, start, typed):
    text, items = await completions(client, f"{start}{typed}|")
    [edit] = [it.text_edit for it in items if it.label == "stablehlo.exponential"]
    assert (spelling(text, edit.range), edit.new_text) == (typed, "stablehlo.exponential")


@pytest.mark.parametrize(
    ("line", "wanted"),
    [
        ("%z = stablehlo.add %|", ["%less", "%y", "%x"]),
        ("%z = stablehlo.add %x, %l| : !row", ["%less"]),
        ("%z = call @t|", ["@twice"]),
        ('%z = "stablehlo.slice"(%x) <{|}>', ["start_indices", "limit_indices", "strides"]),
        (
            '%z = "stablehlo.slice"(%x) {strides = array<i64: 1>, li|',
            ["start_indices", "limit_indices"],
        ),
        ("%z = stablehlo.transpose %x, d|", ["dims"]),
        ("%z = stablehlo.compare |", ["EQ", "GE", "GT", "LE", "LT", "NE"]),
        ("%z = stablehlo.dot_general %x, %y, con|", ["batching_dims", "contracting_dims"]),
        ("// %|", []),
    ],
)
async def test_completion_of_names_and_attributes(client, line, wanted):
    _, items = await completions(client, line)
    assert [it.label for it in items] == wanted


@pytest.mark.parametrize(
    ("right", "wrong", "title"),
    [
        ("-> tensor<3x2xf32>", "-> tensor<2x3xf32>", "Change the result to tensor<3x2xf32>"),
        (": (tensor<2x3xf32>)", ": (tensor<2x4xf32>)", "Use %x as tensor<2x3xf32>"),
        ("!row, tensor<3xi1>\n", "!row, tensor<3xi8>\n", "Use %less as tensor<3xi1>"),
        ("-> !row {", "-> tensor<4xf32> {", "Let @main return tensor<3xf32>"),
        ("stablehlo.add %x", "stablehlo.ad %x", "Change to stablehlo.add"),
        ("init: %zero", "init: %zreo", "Change to %zero"),
    ],
)
async def test_quick_fixes(client, right, wrong, title):
    text = PROGRAM.replace(right, wrong)
    first = (await show(client, text))[0]
    asked = lsp.CodeActionParams(FILE, first.range, lsp.CodeActionContext([first]))
    [action] = await client.text_document_code_action_async(asked)
    assert (action.title, action.kind) == (title, "quickfix")
    assert await show(client, edited(text, action.edit)) == []


async def test_no_damage_to_a_text_stops_the_server(client):
    rng = random.Random(0)
    for _ in range(300):
        text = rng.choice([PROGRAM, GENERIC, BRANCHES])
        for _ in range(3):
            at = rng.randrange(len(text) + 1)
            new = rng.choice(["", "", "é", '"', "{", "}", "%", "@", "\n", "//", "(", "^a"])
            text = text[:at] + new + text[at + rng.choice([0, 1, 5, 40]) :]
        await show(client, text)
        cursor = {"text_document": FILE, "position": position(text, at)}
        await client.text_document_hover_async(lsp.HoverParams(**cursor))
        await client.text_document_completion_async(lsp.CompletionParams(**cursor))
        await client.text_document_document_symbol_async(lsp.DocumentSymbolParams(FILE))
        whole = lsp.Range(lsp.Position(0, 0), position(text, len(text)))
        asked = lsp.CodeActionParams(FILE, whole, lsp.CodeActionContext([]))
        await client.text_document_code_action_async(asked)
    assert await show(client, PROGRAM) == []
