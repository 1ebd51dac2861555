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

        export const rename = (name: string) =>
          client.$transaction(async (tx: any) => ((await tx.order.count({ name })) > 0 ? "taken" : "free"));

        export const GET = async () => Response.json({ ready: true }, { status: 201 });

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

        const home = new URL(process.env.HOME_URL);
        const guarded = (work) => (...given) => work(...given);
        export const show = guarded(async (request) => ((await load(request.params.url)) ? "shown" : "hidden"));

        export const only = (role) => (request, response, next) => {
          load(home.href).then(() => (request.user.role === role ? next() : response.status(403).end()));
        };

        export const coin = () => (Math.random() < 0.5 ? "heads" : "tails");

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
STATE = """
    import { createSlice, type PayloadAction } from "@reduxjs/toolkit";
    import { z } from "zod";
    import { createStore } from "zustand/vanilla";

    export const order = z.object({ units: z.number() }).transform(({ units }) => (units > 9 ? "bulk" : "single"));

    const slice = createSlice({
      name: "cart",
      initialState: { total: 0 },
      reducers: {
        add(state, action: PayloadAction<number>) {
          if (action.payload > 0) state.total += action.payload;
        },
      },
    });
    export default slice.reducer;

    export const lamp = createStore<{ level: number; turn: (on: boolean) => void }>((set) => ({
      level: 1,
      turn: (on) => set({ level: on ? 10 : 0 }),
    }));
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
        "callback(",
        "expect(await result.json()).toEqual({ ready: true })",
    ):
        assert idiom in text
    assert "orders.test.ts" not in tool("tsc", "--noEmit", "--skipLibCheck", "--module", "preserve").stdout


def test_jest_with_native_modules_globals_the_console_and_timers(shop, package):
    package("native jest", PAGE)
    result = shop.generate("page.js", budgetExecutions=800)
    text = shop.read(result)
    assert result.branch_coverage == 1
    for idiom in (
        'jest.unstable_mockModule("./api.js"',
        'stubGlobal("localStorage"',
        "expect(console.log).toHaveBeenCalledWith(",
        'toHaveBeenCalledWith("done")',
        'HOME_URL: "https://example.com"',
        "await new Promise(process.nextTick)",
        'jest.spyOn(Math, "random")',
    ):
        assert idiom in text


def test_classes_without_a_public_constructor(shop, package):
    package("ts-jest", {"src/domain.ts": DOMAIN})
    result = shop.generate("src/domain.ts", budgetExecutions=300)
    assert result.branch_coverage == 1
    assert ".getValue()" in shop.read(result)
    assert "@ts-ignore" not in shop.read(result)


def test_schemas_slices_and_stores(shop, package):
    package("vitest", {"state.ts": STATE})
    result = shop.generate("state.ts", budgetExecutions=400)
    assert result.branch_coverage == 1
    for idiom in ("order.safeParse(", 'type: "cart/add"', "expect(lamp.getState().level)"):
        assert idiom in shop.read(result)
