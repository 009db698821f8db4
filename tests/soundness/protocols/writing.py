"""Writes correct protocols in many styles, and near misses of them.

In a line, `«a|b|c»` is `a` in the correct kernel. A near miss takes another choice, or drops, repeats or swaps lines.
"""

import re
from random import Random
from typing import NamedTuple

_CHOICE = re.compile("«(.*?)»")


class Protocol(NamedTuple):
    family: str
    body: str
    threads: int
    blocks: int = 1
    cluster: int = 1
    is_changed: bool = False

    def text(self, name):
        shape = f"__cluster_dims__({self.cluster}, 1, 1) " * (self.cluster > 1)
        head = f"__global__ void {shape}{name}(const int *in, int *out, int *data, int *flags, int n)"
        return f"{head} {{\nint t = threadIdx.x, b = blockIdx.x, sum = 0;\n{self.body}\nout[b * 256 + t] = sum;\n}}\n"


def _loop(pick, stages, body):
    """Gives the body the item `k`, its stage `s` and its parity `p`."""
    flat = ["for (int k = 0; k < «n|n + 1|n - 1»; k++) {"]
    nested = ["for (int tile = 0; tile < «2|3»; tile++) {", "for (int k = 0; k < «n|n + 1»; k++) {"]
    style, is_nested = pick
    head, tail = (nested, ["}", "}"]) if is_nested else (flat, ["}"])
    if style == "divided" and not is_nested:
        return [*head, f"int s = k % {stages}, p = «k / {stages}|k|(k + 1) / {stages}|0» & 1;", *body, *tail]
    wrap = f"if («STEP == {stages}|STEP >= {max(stages - 1, 1)}») {{ s = 0; «p ^= 1|p = 1|»; }}"
    steps = [wrap.replace("STEP", "s"), *body, "s++;"] if style == "early" else [*body, wrap.replace("STEP", "++s")]
    return ["int s = 0, p = «0|1»;", *head, *steps, *tail]


def _signal(barrier, by_lane):
    arrival = f"«arrive|arrive_relaxed»(&{barrier});"
    return ["__syncwarp();", f"if (t % 32 «== 0|< 2|== 1») {arrival}"] if by_lane else [arrival]


def ring(random):
    stages, is_nested, choose = random.randint(1, 4), random.random() < 0.3, random.choice
    source, sink = choose(["stores", "bulk", "copies"]), choose(["loads", "loads", "products"])
    source = "bulk" if (source, sink) == ("copies", "products") else source
    consumers = 128 if sink == "products" else choose([32, 64])
    by_lane, frees_by_lane, primed = (random.random() < 0.5 for _ in range(3))
    slot = f"«s|0|(s + 1) % {stages}»"
    fill = {
        "stores": [
            f"ring[{slot}][t % 32] = in[k] + t;",
            *["proxy_fence();"] * (sink == "products"),
            *_signal(f"full[{slot}]", by_lane),
        ],
        "bulk": ["expect(&full[s], «256|128|512»);", f"load(ring[{slot}], in + k * 64, «256|128», &full[s]);"],
        "copies": [f"copy(&ring[{slot}][t % 32], in + k + t);", "«copies_arrive|arrive»(&full[s]);"],
    }[source]
    use = [f"sum += ring[{slot}][31 - t % 32];"]
    if sink == "products":
        use = [f"multiply(ring[{slot}]);", "commit_products();", "wait_products<«0|1»>();"]
    producers = 1 if source == "bulk" or (source == "stores" and by_lane) else 32
    freers = consumers // 32 if frees_by_lane else consumers
    free = _signal(f"empty[{slot}]", frees_by_lane)
    styles = [(choose(["divided", "early", "late"]), is_nested) for _ in range(2)]
    lines = [
        f"__shared__ __align__(128) int ring[{stages}][64];",
        f"__shared__ Bar full[{stages}], empty[{stages}];",
        f"if (t == 0) for (int i = 0; i < {stages}; i++) {{",
        f"init(&full[i], «{producers}|{producers + 1}|{max(producers // 2, 1)}»);",
        f"init(&empty[i], «{freers}|{freers + 1}|{max(freers // 2, 1)}»);",
        "}",
        "__syncthreads();",
        f"if (t {'==' if source == 'bulk' else '>='} {consumers}) {{",
        *_loop(styles[0], stages, [f"wait(&empty[{slot}], {'«p|p ^ 1»' if primed else '«p ^ 1|p»'});", *fill]),
        f"}} else if (t < {consumers}) {{",
        *[f"for (int s = «0|1»; s < {stages}; s++) {{", *free, "}"] * primed,
        *_loop(styles[1], stages, [f"wait(&full[{slot}], «p|p ^ 1»);", *use, *free]),
        "}",
    ]
    return Protocol("ring", "\n".join(lines), consumers + 32)


def named(random):
    stages, threads = random.randint(1, 3), random.choice([64, 96])
    count, style = f"«{threads}|{threads - 32}»", (random.choice(["divided", "early", "late"]), False)
    full, empty, slot = f"«1 + s|1», {count}", f"«8 + s|1 + s|8», {count}", "«s|0»"
    produce = [f"if (k >= «{stages}|{stages + 1}|0») «bar_sync|bar_arrive»({empty});", f"ring[{slot}][t] = in[k] + t;"]
    consume = [f"«bar_sync|bar_arrive»({full});", f"sum += ring[{slot}][31 - t % 32];"]
    lines = [
        f"__shared__ int ring[{stages}][32];",
        "if (t < «32|64») {",
        *_loop(style, stages, [*produce, f"«bar_arrive|bar_sync»({full});"]),
        "} else {",
        *_loop(style, stages, [*consume, f"if (k + «{stages}|{stages + 1}|0» < n) bar_arrive({empty});"]),
        "}",
    ]
    return Protocol("named", "\n".join(lines), threads)


def phases(random):
    threads, by_token, sides = random.choice([32, 64]), random.random() < 0.5, random.randint(1, 2)

    def meet(number):
        if by_token:
            return [f"token = token_of(&bar[«{number}|0|1»]);", "sum++;", f"wait_for(&bar[{number}], token);"]
        return [f"«arrive|arrive_relaxed»(&bar[{number}]);", "sum++;", f"wait(&bar[«{number}|0|1»], «k|k + 1|0» & 1);"]

    lines = [
        f"__shared__ int cell[{sides}][{threads}];",
        "__shared__ Bar bar[2]; Bar token = 0;",
        f"if (t == «0|1») {{ init(&bar[0], «{threads}|{threads // 2}»); init(&bar[1], «{threads}|{threads + 1}»); }}",
        "«__syncthreads|__syncwarp»();",
        "for (int k = 0; k < «n|n + t % 2|n + t / 32»; k++) {",
        f"cell[«k|0» % {sides}][t] = in[k] + t;",
        *meet(0),
        f"sum += cell[«k|(k + 1)» % {sides}][{threads - 1} - t];",
        *meet(1) * (sides == 1),
        "}",
    ]
    return Protocol("phases", "\n".join(lines), threads)


def stores(random):
    stages, threads = random.randint(1, 3), random.choice([32, 64])
    meet = random.choice(["__syncthreads();", f"bar_sync(1, «{threads}|32»);"])
    lines = [
        f"__shared__ __align__(128) int tile[{stages}][{threads}];",
        "for (int k = 0; k < n; k++) {",
        f"if (t == «0|1») wait_stores<«{stages - 1}|{stages}»>();",
        meet,
        f"tile[«k|0|k / 2» % {stages}][t] = in[k] + t;",
        "proxy_fence();",
        meet,
        f"if (t «== 0|< 2») store(data + «k|0» * 64, tile[«k|(k + 1)» % {stages}], {4 * threads});",
        "if (t == «0|1») commit_stores();",
        "}",
        "if (t == «0|1») wait_stores<«0|1»>();",
    ]
    return Protocol("stores", "\n".join(lines), threads)


def cluster(random):
    size, pushes, by_barrier = random.choice([2, 2, 4]), random.random() < 0.5, random.random() < 0.4
    peer, before = f"«(r + 1) % {size}|r|0»", f"«(r + {size - 1}) % {size}|r»"
    meet = random.choice([["cluster_sync();"], ["«cluster_arrive|cluster_arrive_relaxed»();", "cluster_wait();"]])
    put = f"{f'in_block(box, {peer})' if pushes else 'box'}[t] = in[k] + t + r;"
    get = f"sum += {'box' if pushes else f'in_block(box, {before})'}[31 - t];"
    turn = [put, *meet, get, *meet]
    if by_barrier:
        turn = [put, f"arrive_far(&full, {peer});", "«wait_far|wait»(&full, «k|0» & 1);", get]
        turn += [f"arrive_far(&empty, {before});", "«wait_far|wait»(&empty, k & 1);"]
    lines = [
        "__shared__ int box[32]; __shared__ Bar full, empty; int r = rank();",
        *["if (t == 0) { init(&full, «32|16»); init(&empty, «32|33»); }"] * by_barrier,
        "«cluster_sync|__syncthreads»();",
        "for (int k = 0; k < «n|n + r»; k++) {",
        *turn,
        "}",
        *["cluster_sync();"] * by_barrier,
    ]
    return Protocol("cluster", "\n".join(lines), 32, size, size)


def multicast(random):
    stages = random.randint(1, 3)
    style, slot = (random.choice(["divided", "early", "late"]), False), "«s|0»"
    produce = [
        "if (r == 0) «wait_far|wait»(&empty[s], «p ^ 1|p»);",
        f"if (r == 1) «wait_far|wait»(&empty[{slot}], p ^ 1);",
        "expect(&full[s], «128|256»);",
        f"if (r «== 0|< 2») load_for_all(ring[{slot}], in + k * 32, 128, &full[s], «3|1»);",
    ]
    consume = ["«wait_far|wait»(&full[s], p);", f"sum += ring[{slot}][t];", "__syncwarp();"]
    consume += ["if (t == 0) arrive_far(&empty[s], «0|r»);", "if (t == «0|1» && r == 1) arrive(&empty[s]);"]
    lines = [
        f"__shared__ __align__(128) int ring[{stages}][32];",
        f"__shared__ Bar full[{stages}], empty[{stages}]; int r = rank();",
        f"if (t == 0) for (int i = 0; i < {stages}; i++) {{ init(&full[i], 1); init(&empty[i], «2 - r|1|2»); }}",
        "«cluster_sync|__syncthreads»();",
        "if (t == 32) {",
        *_loop(style, stages, produce),
        "} else if (t < 32) {",
        *_loop(style, stages, consume),
        "}",
        "cluster_sync();",
    ]
    return Protocol("multicast", "\n".join(lines), 64, 2, 2)


def _handing(random):
    """How to set a flag, and how to wait for it."""
    fence = "«__threadfence|__threadfence_block»();"
    if random.random() < 0.5:
        return ["«release|atomicExch»(FLAG, «1|0»);"], ["while (acquire(FLAG) «== 0|!= 0|== 2») {}"]
    return [fence, "atomicExch(FLAG, «1|0»);"], ["while (atomicAdd(FLAG, 0) «== 0|== 1») {}", fence]


def flag(random):
    (setting, waiting), threads = _handing(random), random.choice([1, 32, 64])
    meet = ["__syncthreads();"] * (threads > 1)
    lines = [
        "if (b > «0|1») {",
        *(f"if (t == «0|1») {line}".replace("FLAG", "flags + «b - 1|b|0»") for line in waiting),
        *meet,
        f"sum += data[«(b - 1)|0|(b + 1)» * 64 + {threads - 1} - t];",
        "}",
        "data[b * 64 + t] = in[t] + b;",
        *meet,
        *(f"if (t «== 0|< 2») {line}".replace("FLAG", "flags + «b|0|b / 2»") for line in setting),
    ]
    return Protocol("flag", "\n".join(lines), threads, random.randint(2, 4))


def counter(random):
    threads, fence = random.choice([1, 32, 64]), "«__threadfence|__threadfence_block»();"
    step = random.choice(["«atomicAdd|atomicAdd_block»(flags, «1|2»)", "atomicInc((unsigned *)flags, «gridDim.x|1»)"])
    lines = [
        "__shared__ int last;",
        "data[b * 64 + t] = in[t] + b;",
        *random.choice([[fence, "__syncthreads();"], ["__syncthreads();", fence]]),
        f"if (t «== 0|< 2») last = {step} «== gridDim.x - 1|== gridDim.x - 2|> 0»;",
        "__syncthreads();",
        "if («last|!last») {",
        fence,
        f"for (int i = 0; i < gridDim.x; i++) sum += data[i * 64 + {threads - 1} - t];",
        "}",
    ]
    return Protocol("counter", "\n".join(lines), threads, random.randint(2, 4))


def lock(random):
    fence, cell = "«__threadfence|__threadfence_block»();", random.choice(["0", "b % 2"])
    take = random.choice(["atomicCAS(LOCK, 0, «1|0»)", "atomicExch(LOCK, «1|0»)"])
    lines = [
        f"if (t {random.choice(['== 0', '< 2'])}) {{",
        f"while ({take} «!= 0|== 2») {{}}".replace("LOCK", f"flags + «{cell}|b|t»"),
        fence,
        f"data[«{cell}|0|1»] += in[b];",
        fence,
        f"atomicExch(flags + «{cell}|b», «0|1»);",
        "}",
    ]
    return Protocol("lock", "\n".join(lines), 32, random.randint(2, 4))


FAMILIES = (ring, ring, ring, named, phases, stores, cluster, multicast, flag, counter, lock)


def near_miss(protocol, random, changes):
    """With no `changes`, the correct kernel."""
    lines = protocol.body.split("\n")
    for _ in range(changes):
        plain = [
            i for i, line in enumerate(lines) if line.endswith((";", "{}")) and not line.startswith(("int", "__sh"))
        ]
        place, way = random.choice(plain), random.random()
        if way < 0.55:
            place, match = random.choice([(i, each) for i, line in enumerate(lines) for each in _CHOICE.finditer(line)])
            other = random.choice(match[1].split("|")[1:])
            lines[place] = lines[place][: match.start()] + other + lines[place][match.end() :]
        elif way < 0.75:
            del lines[place]
        elif way < 0.93 and place + 1 in plain:
            lines[place : place + 2] = lines[place + 1], lines[place]
        else:
            lines.insert(place, lines[place])
    body = _CHOICE.sub(lambda match: match[1].split("|")[0], "\n".join(lines))
    return protocol._replace(body=body, is_changed=changes > 0)


def generate(seed, count, families=FAMILIES):
    random = Random(seed)
    return [near_miss(random.choice(families)(random), random, random.choice([0, 1, 1, 1, 1, 2])) for _ in range(count)]
