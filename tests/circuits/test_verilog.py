import shutil
import subprocess

import numpy as np
import pytest
from hushgate.authoring.sources import load_circuit
from hushgate.errors import HushgateError

pytestmark = pytest.mark.skipif(not shutil.which("yosys"), reason="Yosys is not installed")

DESIGN = """
`include "width.vh"
module twice(input signed [`W:0] x, output signed [`W+1:0] y); assign y = x + x; endmodule
module top(input signed [`W:0] speed, input [0:3] gear, input unused,
           output signed [12:0] product, output signed [`W+1:0] double, output slow,
           output reg [3:0] code, output [1:0] fixed, output [3:0] same);
  twice part(speed, double);
  assign product = speed * $signed({1'b0, gear}), slow = speed < -3, fixed = 2, same = gear;
  always @* case (gear) 0: code = 9; 1: code = 4; 7: code = 2; default: code = 0; endcase
endmodule
"""


def saved(folder, text, name="design.v"):
    folder.mkdir(exist_ok=True)
    (folder / "width.vh").write_text("`define W 7\n")
    (folder / name).write_bytes(text.encode())
    return folder / name


def test_ports_keep_their_names_and_signs(tmp_path):
    speed, gear = (grid.ravel() for grid in np.meshgrid(range(-128, 128), range(16)))
    results = load_circuit(saved(tmp_path, DESIGN)).evaluate(speed=speed, gear=gear, unused=1)
    assert {name: column.tolist() for name, column in results.items()} == {
        "product": (speed * gear).tolist(),
        "double": (2 * speed).tolist(),
        "slow": (speed < -3).tolist(),
        "code": [{0: 9, 1: 4, 7: 2}.get(value, 0) for value in gear],
        "fixed": [2] * len(gear),
        "same": gear.tolist(),
    }


def test_the_hash_ignores_the_path_and_how_the_file_was_saved(tmp_path):
    first = saved(tmp_path / "a", DESIGN)
    awkward = '-x; exec -- touch planted; "[*].v'
    second = saved(tmp_path / "b c", "\ufeff" + DESIGN.replace("\n", "\r\n"), awkward)
    assert load_circuit(first).hash == load_circuit(f"{second}:top").hash
    assert not list(tmp_path.rglob("planted"))
    with pytest.raises(HushgateError, match="not the name of a module"):
        load_circuit(f"{first}:top; stat")


def test_an_adder_is_no_larger_than_bristols(tmp_path):
    text = "module m(input [63:0] a, b, output [63:0] y); assign y = a + b; endmodule"
    assert load_circuit(saved(tmp_path, text)).gates <= 376


@pytest.mark.parametrize(
    ("body", "cause"),
    [
        ("reg r;\nalways @(posedge a) r <= b; assign y = r;", "line 3: .*flip-flop"),
        ("reg r;\nalways @* if (a) r = b; assign y = r;", "line 3: .*latch"),
        ("assign y = a ^ (b & y);", "logic loop"),
        ("", "no module with any logic|no driver"),
        ("wire w; assign y = a & w;", "no driver"),
        ("assign y = a & typo;", "typo"),
        ("assign y = a ? b : 1'bz;", "not a logic gate"),
        ("assign y = a +;", "design.v:2: .*syntax error"),
        ("assign y = a; endmodule module n(input a, output y); assign y = a;", "choose a module"),
    ],
)
def test_what_is_not_one_combinational_module_is_refused(tmp_path, body, cause):
    path = saved(tmp_path, f"module m(input a, b, output y);\n{body}\nendmodule")
    with pytest.raises(HushgateError, match=f"(?s)design.v: .*({cause})"):
        load_circuit(path)


@pytest.mark.parametrize(
    ("body", "cause"),
    [
        ("assign typo = a + 1; assign o = typo;", "typo.*declare the wire"),
        ("\n`default_nettype wire\nassign typo = a; assign o = typo;", "typo.*declare the wire"),
        (
            "n u(a, typo); assign o = typo; endmodule "
            "module n(input [3:0] a, output [3:0] o); assign o = a;",
            "typo.*declare the wire",
        ),
        ("assign o = a[7:4];", "out of bounds"),
        ("assign o = a + 4'd20;", "loses its top bits"),
    ],
)
def test_a_slip_that_verilog_allows_is_refused(tmp_path, body, cause):
    with pytest.raises(HushgateError, match=cause):
        load_circuit(saved(tmp_path, f"module m(input [3:0] a, output [3:0] o); {body} endmodule"))


BENCH = """
module tb;  // module tb2; is only a comment
  reg [3:0] a; wire [7:0] y; reg clock = 0;
  m u(a, y);
  initial forever #5 clock = ~clock;
  initial begin a = 1; @(posedge clock); $display("endmodule %d", y); $finish; end
endmodule
"""
HEAD = "module m(input [3:0] a, output [7:0] y);"
SIGNED = "module m(input [3:0] a, output [7:0] y); wire signed [1:0] l = a, h = a >> 2;"


def signed_power(a):
    base, exponent = ((half ^ 2) - 2 for half in (a & 3, a >> 2))
    return int(base**exponent) if base or exponent >= 0 else 0


@pytest.mark.parametrize(
    ("text", "right"),
    [
        (f"{HEAD} assign y = a ** 2; endmodule", lambda a: a**2),
        (f"{HEAD} assign y = 3 ** a; endmodule", lambda a: 3**a),
        (f"{HEAD} assign y = a ** a; endmodule", lambda a: a**a),
        (f"{SIGNED} assign y = l ** h; endmodule", signed_power),
        (f"{HEAD} assign y = a + 2; endmodule{BENCH}", lambda a: a + 2),
        (
            f"{HEAD} wire [3:0] bit = a, logic = 1; assign y = bit + logic; endmodule",
            lambda a: a + 1,
        ),
        (f"{HEAD} logic [7:0] t; always_comb t = a ** 3; assign y = t; endmodule", lambda a: a**3),
        (f"{HEAD} assign y = {{y[6:0] ^ a, 1'b0}} & 8'h02; endmodule", lambda a: a % 2 * 2),
        (f"{HEAD} next u(a, y); endmodule", lambda a: a + 1),
        (f"// saved on an old Mac\r{HEAD}\rassign y = a;\rendmodule\r", lambda a: a),
        (f'{HEAD} assign y = a; initial $display("%d;", (a)); endmodule', lambda a: a),
        (
            f"{HEAD} assign y = a; endmodule{BENCH.replace('tb;', 'tb #(parameter N = (1)) ();')}",
            lambda a: a,
        ),
        (
            f"{HEAD} integer i; logic [7:0] t; assign y = t; always_comb begin t = 0; if (a[0])"
            ' for (i = 0; i < 4; i++) t += a[i]; assert (t < 5) else $error("no"); end endmodule',
            lambda a: a.bit_count() * (a % 2),
        ),
    ],
    ids=range(13),
)
def test_a_valid_design_is_read(tmp_path, text, right):
    saved(tmp_path, f"{HEAD.replace(' m(', ' next(')} assign y = a + 1; endmodule", "next.v")
    path = saved(tmp_path, text)
    for source in (path, f"{path}:m"):
        results = load_circuit(source).evaluate(a=range(16))["y"]
        assert results.tolist() == [right(a) % 256 for a in range(16)]


def test_a_module_from_another_file_is_pointed_out(tmp_path, caplog):
    path = saved(tmp_path, f"{HEAD} next u(a, y); endmodule")
    with pytest.raises(HushgateError, match="`include the file"):
        load_circuit(path)
    saved(tmp_path, f"{HEAD.replace(' m(', ' next(')} assign y = a + 1; endmodule", "next.v")
    load_circuit(path)
    assert "takes a module from next.v" in caplog.text


def test_a_signed_product_beside_a_comparison(tmp_path):
    ports = "input signed [15:0] x, y, output signed [31:0] p, output lt"
    path = saved(tmp_path, f"module m({ports}); assign p = x * y, lt = x < y; endmodule")
    assert load_circuit(path).evaluate(x=-3, y=5) == {"p": -15, "lt": 1}


def test_a_design_that_never_ends_meets_its_deadline(tmp_path, monkeypatch):
    monkeypatch.setenv("HUSHGATE_SOURCE_SECONDS", "0.3")
    loop = "integer i; reg r; always @* for (i = 0; i >= 0; i = i) r = a[0];"
    with pytest.raises(HushgateError, match=r"design.v: .*did not finish in 0.3 s"):
        load_circuit(saved(tmp_path, f"{HEAD} {loop} assign y = r; endmodule"))


def test_systemverilog_beyond_yosyss_own_reader_needs_slang(tmp_path):
    head = "module m(input [3:0] a, output signed [7:0] y);"
    double = "function automatic logic [7:0] f(input logic [3:0] x); return -2 * x; endfunction"
    path = saved(tmp_path, f"{head} {double} assign y = a inside {{1, 9}} ? f(a) : 0; endmodule")
    if b"read_slang" not in subprocess.check_output(["yosys", "-p", "help"]):
        with pytest.raises(HushgateError, match="install a Yosys that has read_slang"):
            load_circuit(path)
    else:
        assert load_circuit(path).evaluate(a=[1, 2, 9])["y"].tolist() == [-2, 0, -18]
        slip = (
            f"{head} {double} assign typo = f(a); assign y = a inside {{1}} ? typo : 0; endmodule"
        )
        with pytest.raises(HushgateError, match="typo"):
            load_circuit(saved(tmp_path, slip))
