import json

from tests.client import in_memory

SERVICE = {
    "src/types.ts": """
        export enum Role { Admin = "admin", Member = "member" }
        export interface User { id: string; email: string; role: Role; joined: Date }
        export interface UserRepository {
          findById(id: string): Promise<User | null>;
          save(user: User): Promise<void>;
        }
        export class NotFoundError extends Error {}
    """,
    "src/mail.ts": """
        import { get } from "node:https";
        export async function sendMail(to: string): Promise<boolean> {
          return Boolean(get(`https://mail.invalid/${to}`));
        }
    """,
    "src/user-service.ts": """
        import { randomUUID } from "node:crypto";
        import { NotFoundError, Role, User, UserRepository } from "@/types";
        import { sendMail } from "./mail";

        export class UserService {
          constructor(private readonly users: UserRepository) {}

          async register(email: string): Promise<User> {
            if (!email.includes("@")) throw new Error("Invalid email");
            const user = { id: randomUUID(), email, role: Role.Member, joined: new Date() };
            if (await sendMail(email)) await this.users.save(user);
            return user;
          }

          async isAdmin(id: string): Promise<boolean> {
            const user = await this.users.findById(id);
            if (!user) throw new NotFoundError("No such user");
            return user.role === Role.Admin;
          }
        }

        export function initial(names: string[]): string {
          return names[0].charAt(0);
        }

        export function shout(text: string): string {
          if (typeof text !== "string") throw new TypeError("Not text");
          return text.toUpperCase();
        }
    """,
}
PRICES = """
    /**
     * @param {{ price: number, quantity: number }} item
     * @param {"retail" | "trade"} customer
     */
    function total(item, customer) {
      if (item.quantity < 0) throw new RangeError("Negative quantity");
      const sum = item.price * item.quantity;
      return customer === "trade" ? sum - 5 : sum;
    }

    function isVoucher(code) {
      const digest = [...code].reduce((hash, letter) => (hash * 31 + letter.charCodeAt(0)) % 1000003, 7);
      return digest === DIGEST ? "yes" : "no";
    }

    let issued = 0;
    const nextNumber = () => ++issued;

    module.exports = { total, isVoucher, nextNumber };
"""
CACHE = """
    export default class Cache {
      #entries = new Map();

      set(key, value) {
        this.#entries.set(key, { value, until: Date.now() + 500 });
      }

      get(key) {
        const entry = this.#entries.get(key);
        if (!entry) return "missing";
        return entry.until < Date.now() ? "expired" : entry.value;
      }
    }

    export async function rate(currency) {
      const response = await fetch(`https://rates.invalid/${currency}`);
      if (!response.ok) throw new Error(`Status ${response.status}`);
      return (await response.json()).rate * 100;
    }
"""


def voucher_hash(code):
    value = 7
    for letter in code:
        value = (value * 31 + ord(letter)) % 1000003
    return value


async def test_jest_with_typescript(app, project, package):
    tool = package("ts-jest", SERVICE)
    async with in_memory(app) as mcp:
        result = await mcp.call("test_generate", targetFile="src/user-service.ts", budgetExecutions=800)
    text = (project / result["testFile"]).read_text(encoding="utf-8")
    assert (result["framework"], result["testFile"]) == ("jest", "src/user-service.test.ts")
    assert result["branchCoverage"] == 1
    assert result["mutationScore"] > 0.8
    for idiom in ("jest.mock('./mail'", "rejects.toThrow(NotFoundError)", "expect.any(String)", "Role.Admin"):
        assert idiom in text
    assert ";" not in text
    assert [bug["call"] for bug in result["suspectedBugs"]] == ["initial([])"]
    assert "initial([])" not in text
    assert tool("tsc", "--noEmit", "--noUnusedLocals").stdout == ""


async def test_jest_with_commonjs_takes_candidates_and_notices_a_regression(app, project, package):
    tool = package("jest", {"lib/prices.js": PRICES.replace("DIGEST", str(voucher_hash("SAVE-2024-XK")))})
    request = {"targetFile": "lib/prices.js", "budgetExecutions": 400}
    async with in_memory(app) as mcp:
        first = await mcp.call("test_generate", **request)
        assert [gap["function"] for gap in first["uncovered"]] == ["isVoucher"]
        assert first["newTests"] == first["tests"]

        second = await mcp.call("test_generate", **request, candidates=['isVoucher("SAVE-2024-XK")', "absent(1)"])
        assert [candidate["kept"] for candidate in second["candidates"]] == [True, False]
        assert second["tests"] > first["tests"]
        assert tool("jest", "--randomize", "--coverage", "--coverageReporters=json-summary").returncode == 0
        summary = json.loads((project / "coverage/coverage-summary.json").read_text(encoding="utf-8"))
        assert summary["total"]["branches"]["pct"] == 100 * second["branchCoverage"] == 100

        source = project / "lib/prices.js"
        source.write_text(source.read_text(encoding="utf-8").replace("sum - 5", "sum - 6"), encoding="utf-8")
        third = await mcp.call("test_generate", **request)
        assert {change["test"].split()[0] for change in third["changedBehaviour"]} == {"total"}
        assert tool("jest").returncode == 1
        await mcp.call("test_generate", **request, acceptChanges=True)
        assert tool("jest").returncode == 0


async def test_vitest_with_es_modules_fills_the_gaps_of_existing_tests(app, project, package):
    existing = """
        import { expect, test } from "vitest";
        import Cache from "../src/cache.js";

        test("a missing key", () => expect(new Cache().get("a")).toBe("missing"));
    """
    tool = package("vitest", {"src/cache.js": CACHE, "test/cache.test.js": existing})
    async with in_memory(app) as mcp:
        result = await mcp.call("test_generate", targetFile="src/cache.js", budgetExecutions=1500, gapsOnly=True)
    text = (project / result["testFile"]).read_text(encoding="utf-8")
    assert (result["framework"], result["testFile"]) == ("vitest", "test/cache.generated.test.js")
    assert result["branchCoverage"] == 1
    assert '"missing"' not in text
    for idiom in ("vi.advanceTimersByTime(", 'vi.spyOn(globalThis, "fetch")', 'from "../src/cache.js"'):
        assert idiom in text
    assert tool("vitest", "run", "--no-cache").returncode == 0


async def test_a_value_learned_in_python_serves_javascript(app, project, package):
    wanted = voucher_hash("SAVE-2024-XK")
    python = f"""
        def is_voucher(code: str) -> str:
            value = 7
            for letter in code:
                value = (value * 31 + ord(letter)) % 1000003
            if value == {wanted}:
                return "yes"
            return "no"
    """
    package("jest", {"prices.js": PRICES.replace("DIGEST", str(wanted)), "shop.py": python})
    async with in_memory(app) as mcp:
        candidates = ["is_voucher('SAVE-2024-XK')"]
        await mcp.call("test_generate", targetFile="shop.py", budgetExecutions=100, candidates=candidates)
        result = await mcp.call("test_generate", targetFile="prices.js", budgetExecutions=300)
    assert 'isVoucher("SAVE-2024-XK")' in (project / result["testFile"]).read_text(encoding="utf-8")
