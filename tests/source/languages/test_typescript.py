"""Patches of TypeScript and JavaScript."""

from tests.support.patching import dedented, standard_patch


def test_only_the_zod_schema_that_the_tool_uses_is_patched(tmp_path):
    source = """
        const Unused = z.object({ number: z.string().describe("The number.") });
        const Args = z.object({
          number: z
            .string()
            .describe("The number.")
            .optional(),
          shop: Shop,
        });
        server.registerTool("get_order", {
          description: "Gets an order. " +
            "Is fast. " +
            `Pads it.`,
          inputSchema: Args.shape,
        } as const, async (args: Order): Promise<Result> => log("The number."));
    """
    assert standard_patch(tmp_path, "shop.ts", source) == dedented("""
        const Unused = z.object({ number: z.string().describe("The number.") });
        const Args = z.object({
          number: z
            .string()
            .optional(),
          shop: Shop.describe("Which one."),
        });
        server.registerTool("get_order", {
          description: "Gets an order. " +
            `Pads it.`,
          inputSchema: Args.shape,
        } as const, async (args: Order): Promise<Result> => log("The number."));
    """)


def test_a_positional_description_is_patched_and_its_built_copy_is_not(tmp_path):
    source = """
        server.tool('get_order', 'Gets an order. Is fast. Pads it.',
          { number: z.string().describe('The number.'), shop: z.string() }, handler);
    """
    assert standard_patch(tmp_path, "shop.mjs", source, **{"dist/shop.js": source}) == dedented("""
        server.tool('get_order', 'Gets an order. Pads it.',
          { number: z.string(), shop: z.string().describe('Which one.') }, handler);
    """)
    assert (tmp_path / "src/dist/shop.js").read_text() == dedented(source)
