"""What Yosys is told to do. Each script prints one or more designs.

The source arrives on standard input, so its path is never part of a command or of a cell's name.
"""

# Verilog-2001 may use names, such as `bit`, that SystemVerilog reserves. Slang, which only a recent
# Yosys has, knows all of SystemVerilog.
SLANG = "read_slang -j 1 -y . -I . --ignore-timing -Werror=implicit-net"
READERS = ("read_verilog -sv", "read_verilog", SLANG)

# Carries ripple, as that takes the fewest gates.
_RIPPLE = """
read_verilog <<END
(* techmap_celltype = "$lcu" *)
module _10_ripple #(parameter WIDTH = 1) (input [WIDTH-1:0] P, G, input CI, output [WIDTH-1:0] CO);
  assign CO = G | (P & {CO, CI});
endmodule
END
design -stash ripple"""

# Yosys has no gates of its own for `**`. This squares and multiplies.
_POWER = """
read_verilog <<END
(* techmap_celltype = "$pow" *)
module _10_power #(parameter A_SIGNED = 0, B_SIGNED = 0, A_WIDTH = 1, B_WIDTH = 1, Y_WIDTH = 1)
    (input [A_WIDTH-1:0] A, input [B_WIDTH-1:0] B, output reg [Y_WIDTH-1:0] Y);
  wire [1023:0] _TECHMAP_DO_ = "proc; opt_clean";
  reg [Y_WIDTH-1:0] square;
  integer i;
  always @* begin
    if (A_SIGNED) square = $signed(A); else square = A;
    Y = 1;
    for (i = 0; i < B_WIDTH; i = i + 1) begin
      if (B[i]) Y = Y * square;
      square = square * square;
    end
    if (B_SIGNED && B[B_WIDTH-1])
      Y = A_SIGNED && &A ? (B[0] ? -1 : 1) : A == 1;
  end
endmodule
END
design -stash power"""

# Yosys's own script, but for a limit on the effort of `&fraig`, which can otherwise spend hours
# on a multiplier.
_ABC = (
    "abc -g AND,NAND,OR,NOR,XOR,XNOR,ANDNOT,ORNOT -script "
    "+strash;&get,-n;&fraig,-x,-C,10000;&put;scorr;dc2;dretime;strash;&get,-n;&dch,-f;&nf;&put"
)


def listing(reader: str) -> str:
    """Prints the modules as they are written."""
    return f"{reader} /dev/stdin\nproc\nwrite_json"


def synthesis(module: str, reader: str) -> str:
    """Prints the design before ABC and after it. It finds modules in neighbouring files, builds
    only those that are used, and looks for loops wire by wire, since a vector may feed itself."""
    only_used = f"--top {module}" if reader == SLANG else "-defer"
    return f"""{_RIPPLE}{_POWER}
{reader} {only_used} /dev/stdin
hierarchy -check -libdir . -top {module}
proc; flatten; tribuf; opt_clean
techmap -map %power; opt_expr -keepdc; opt_clean; memory_collect; memory_map
design -save words
techmap; opt_expr -keepdc; opt_clean; check -assert
design -load words
opt -nosdff -nodffe; wreduce; alumacc; opt
techmap -map +/techmap.v -map %ripple
setundef -zero; opt -fast; check -assert
write_json
{_ABC}; opt_clean
write_json
"""


def sign_probe(module: str, ports: list[str]) -> tuple[str, str]:
    """A script, and a module to add to the source, whose output has a 1 for each signed port.

    Slang does not mark ports as signed. A choice between a port and -1 is negative only if it is.
    """
    signs = ", ".join(f"(1'b0 ? probed.\\{port} : -2'sd1) < 0" for port in reversed(ports))
    probe = f"""
module hushgate_probe(output [{len(ports) - 1}:0] signs);
  \\{module} probed();
  assign signs = {{{signs}}};
endmodule
"""
    return f"{SLANG} --top hushgate_probe /dev/stdin\nproc; flatten; opt\nwrite_json", probe
