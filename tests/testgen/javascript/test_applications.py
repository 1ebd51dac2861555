"""What application code does that libraries seldom do. One module holds several kinds, since each run takes seconds."""

ORDERS = {
    "vite.config.js": """
        export default { resolve: { alias: { "~": new URL("./src", import.meta.url).pathname } } };
    """,
    "tsconfig.json": '{"compilerOptions": {"strict": true, "experimentalDecorators": true, "target": "es2022"}}',
    "src/db.ts": """
        import { PrismaClient } from "./generated/prisma";
        export const db = { client: new PrismaClient(), readOnly: Boolean(process.env.READ_ONLY) };
    """,
    "src/kit.ts": """
        export const Injectable = () => (_target: unknown) => {};
        export const sleep = (ms: number) => new Promise((resolve) => setTimeout(resolve, ms));
        export class HttpError extends Error {
          constructor(public status: number) { super(); }
        }
        export class OrderDto { note?: string; userId!: string }
        export abstract class Query {
          abstract where(text: string): this;
          abstract count(): Promise<number>;
        }
    """,
    "src/orders.ts": """
        import "./orders.css";
        import { db } from "~/db";
        import { Status } from "./generated/prisma";
        import { HttpError, Injectable, OrderDto, Query, sleep } from "./kit";

        const { client } = db;
        const LIMIT = await Promise.resolve(3);

        @Injectable()
        export class Orders {
          constructor(private readonly query: Query) {}

          async isFull(): Promise<boolean> {
            return (await this.query.where("open").count()) > LIMIT ? true : false;
          }
        }

        export async function swap(dto: OrderDto) {
          if (db.readOnly) throw new HttpError(503);
          const [mine, other] = await Promise.all([client.order.findFirst(dto), client.order.findFirst({})]);
          if (!mine || mine.owner.id !== dto.userId) throw new HttpError(403);
          return other ? other.status === Status.PAID : dto.note ?? "none";
        }

        export async function save() {
          try {
            await client.order.create({});
          } catch (error: any) {
            if (error.code === "P2002") return "duplicate";
            await sleep(1000);
            return "later";
          }
        }
    """,
}
PAGE = {
    "api.js": 'import { get } from "node:https";\nexport const load = async (url) => Boolean(get(url));',
    "page.js": """
        import { load } from "./api.js";

        const guarded = (work) => (...given) => work(...given);
        export const show = guarded(async (request) => ((await load(request.params.url)) ? "shown" : "hidden"));

        export function theme() {
          return localStorage.getItem("theme") === "dark" ? "black" : "white";
        }

        export function greet(name) {
          console.log(`Hello, ${name}`);
        }

        export function later(callback) {
          setTimeout(() => callback("done"), 500);
        }
    """,
}
DOMAIN = """
    class Result<T> {
      constructor(private readonly made: T) {}
      getValue(): T { return this.made; }
    }

    export class Stock {
      private constructor(private readonly units: number) {}
      static create(units: number): Result<Stock> { return new Result(new Stock(units)); }
      label(): string { return this.units > 0 ? "some" : "none"; }
    }

    export abstract class Report {
      protected abstract rows(): string[];
      title(): string { return this.rows().length ? "Report" : "Empty"; }
    }
"""


def test_a_service_whose_imports_cannot_load(shop, package):
    tool = package("vitest", ORDERS)
    result = shop.generate("src/orders.ts", budgetExecutions=1500)
    text = shop.read(result)
    assert result.branch_coverage == 1
    for idiom in (
        'vi.mock("./orders.css"',
        'Status: { PAID: "PAID" }',
        "vi.mocked(db.client.order.findFirst)",
        ".mockResolvedValueOnce(",
        ".mockReturnThis()",
        'vi.spyOn(db, "readOnly", "get")',
        "expect.objectContaining({ status: 403 })",
        'code: "P2002"',
        "afterTimers(save())",
    ):
        assert idiom in text
    assert "orders.test.ts" not in tool("tsc", "--noEmit", "--skipLibCheck", "--module", "preserve").stdout


def test_jest_with_native_modules_globals_the_console_and_timers(shop, package):
    package("native jest", PAGE)
    result = shop.generate("page.js", budgetExecutions=500)
    text = shop.read(result)
    assert result.branch_coverage == 1
    for idiom in (
        'jest.unstable_mockModule("./api.js"',
        'stubGlobal("localStorage"',
        "expect(console.log).toHaveBeenCalledWith(",
        'toHaveBeenCalledWith("done")',
    ):
        assert idiom in text


def test_classes_without_a_public_constructor(shop, package):
    package("ts-jest", {"src/domain.ts": DOMAIN})
    result = shop.generate("src/domain.ts", budgetExecutions=300)
    assert result.branch_coverage == 1
    assert ".getValue()" in shop.read(result)
    assert "@ts-ignore" not in shop.read(result)
