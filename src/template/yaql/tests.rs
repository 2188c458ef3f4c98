use serde_json::{Value, json};

use super::{Expression, Result, library};

fn run(expression: &str) -> Result<Value> {
    let people = json!([{"name": "a", "size": 10}, {"name": "b", "size": 5}, {"name": "c", "size": 10}]);
    let data = json!({"n": [3, 1, 2], "s": "héllo world", "d": {"a": 1, "b": 2}, "none": null, "p": people});
    Expression::parse(expression)?.evaluate(&data, &mut 0)
}

fn cases() -> Vec<(&'static str, &'static str)> {
    let lines: Vec<_> = include_str!("cases.txt").lines().skip(1).collect();
    lines.chunks(2).map(|pair| (pair[0], pair[1].trim())).collect()
}

#[test]
fn agrees_with_the_reference_implementation() {
    let wrong = cases().into_iter().filter_map(|(expression, expected)| {
        let got = run(expression);
        (got.as_ref().ok() != serde_json::from_str(expected).ok().as_ref())
            .then(|| format!("{expression}\n  expected {expected}\n  got {got:?}\n"))
    });
    let wrong: String = wrong.collect();
    assert!(wrong.is_empty(), "{wrong}");
}

#[test]
fn errors_name_the_cause() {
    for (expression, message) in [
        ("$.data.n.len(", "ends too early"),
        ("'é' ? 1", "unexpected `?` at character 5"),
        ("$.data.n.selct($)", "did you mean `select`?"),
        ("toUpper(a)", "write value.toUpper()"),
        ("$.data.d.z", "no key `z`"),
        ("$.data.n.take(a)", "takes (collection, count: int), not (list, string)"),
        ("now()", "change the stack at every check"),
        ("9223372036854775807 + 1", "64 bits"),
    ] {
        let error = run(expression).unwrap_err().to_string();
        assert!(error.contains(message), "{expression}: {error}");
    }
}

#[test]
fn runaway_expressions_are_refused() {
    for (expression, message) in [
        ("range(100000000000).sum()", "million steps"),
        ("'x' * 100000000000", "64 MiB"),
        ("range(99).aggregate($1 + $1, x)", "64 MiB"),
        ("range(99).aggregate([$1, $1], 1)", "64 MiB"),
        ("('x' * 99999).replace('', 'y' * 99999)", "64 MiB"),
        ("range(9999).aggregate([$1], 1)", "levels"),
        ("range(9999).aggregate(let($1), 1)", "levels"),
        ("def(f, f($)) -> f(1)", "levels"),
        ("def(f, [1].select(f($)).orderBy($)) -> f(1)", "levels"),
        ("def(f, regex(a).replaceBy(a, f($))) -> f(1)", "levels"),
        ("sequence().sum()", "endless"),
        ("('a' * 40).matches('(a*)*\\\\1b')", "too costly"),
        (&"(".repeat(9999), "levels"),
        (&"-".repeat(9999), "levels"),
        (&format!("1{}", "+1".repeat(9999)), "levels"),
    ] {
        let error = run(expression).unwrap_err().to_string();
        assert!(error.contains(message), "{expression:.60}: {error}");
    }
}

#[test]
fn ten_thousand_items_pass() {
    let query = "range(10000).select({id => $, zone => $ mod 3}).where($.zone = 0).orderByDescending($.id).first().id";
    assert_eq!(run(query).unwrap(), 9999);
}

#[test]
fn no_function_panics_on_odd_arguments() {
    let odd = "null;true;0;-1;2;9223372036854775807;(-9223372036854775807 - 1);1.5;float(nan);'';'é\\\\';[];[1, a];\
        [[1, 2]];{};$.data.d;set(1);regex('é?');$;[0].select(1 / $);datetime(0);timespan(days => 99999999)";
    let odd: Vec<_> = odd.split(';').collect();
    let mut random = fastrand::Rng::with_seed(1);
    let mut answered = 0;
    for (signature, _) in library::functions() {
        let name = signature.trim_start_matches(['.', '+']).split(['(', '|']).next().unwrap();
        // These two only spend the whole budget on a huge number, which takes a while.
        let odd: Vec<_> =
            odd.iter().filter(|v| !(matches!(name, "range" | "repeat") && v.contains("922"))).collect();
        for _ in 0..150 {
            let mut pick = || *odd[random.usize(..odd.len())];
            let (receiver, arguments) = (pick(), [pick(), pick(), pick()]);
            let call = format!("{name}({})", arguments[..random.usize(..4)].join(", "));
            let expression = if signature.starts_with('.') { format!("{receiver}.{call}") } else { call };
            answered += usize::from(run(&expression).is_ok());
        }
    }
    assert!(answered > 1000, "only {answered} calls reached a function");
}

#[test]
fn damaged_expressions_never_panic() {
    let mut random = fastrand::Rng::with_seed(2);
    let mut refused = 0;
    for (expression, _) in cases() {
        for _ in 0..20 {
            let mut chars: Vec<_> = expression.chars().collect();
            let at = random.usize(..chars.len());
            chars[at] = random.choice("()[]{}.,$'`\\-=>é0 ".chars().collect::<Vec<_>>()).unwrap();
            refused += usize::from(run(&String::from_iter(chars)).is_err());
        }
    }
    assert!(refused > 500);
}

#[test]
fn sorting_and_division_keep_their_laws() {
    let mut random = fastrand::Rng::with_seed(3);
    let sort = Expression::parse("$.data.orderBy($)").unwrap();
    let divide = Expression::parse("$.data.unpack(a, b) -> $a / $b * $b + $a mod $b = $a").unwrap();
    for _ in 0..200 {
        let mut numbers: Vec<_> = (0..random.usize(..30)).map(|_| random.i64(-9..9)).collect();
        let sorted = sort.evaluate(&json!(numbers), &mut 0).unwrap();
        numbers.sort_unstable();
        assert_eq!(sorted, json!(numbers));
        let pair = json!([random.i64(-99..99), random.i64(1..9) * if random.bool() { 1 } else { -1 }]);
        assert_eq!(divide.evaluate(&pair, &mut 0).unwrap(), true, "{pair}");
    }
}
