use serde_json::json;

use super::*;

#[test]
fn a_resource_waits_for_what_it_names_and_what_its_type_asks() {
    let run = Run::fresh(
        "resources:
           c: {type: Thing, depends_on: b}
           b: {type: Thing, properties: {a: {get_resource: a}}}
           a: {type: Thing}
           first: {type: First}",
    );
    assert_eq!(run.order(), "first | a | b | c");
    assert_eq!(run.node("b").requires, ["a", "first"]);
    assert_eq!(run.node("b").properties.text("a"), Some("id-a"));
}

#[test]
fn an_implicit_edge_that_would_close_a_cycle_is_dropped() {
    let run =
        Run::fresh("resources: {a: {type: Thing}, b: {type: Thing}, first: {type: First, depends_on: a}}");
    assert_eq!(run.order(), "a | first | b");
}

#[test]
fn a_long_chain_needs_no_deep_stack() {
    let links: String =
        (1..5000).map(|n| format!("  r{n}: {{type: First, depends_on: r{}}}\n", n - 1)).collect();
    assert_eq!(Run::fresh(&format!("resources:\n  r0: {{type: First}}\n{links}")).rounds.len(), 5000);
}

#[test]
fn sensitivity_follows_a_value_and_nothing_else() {
    let top = "
        parameters: {secret: {type: string, hidden: true, default: s3cret}}
        resources:
          g:
            type: OS::Heat::ResourceGroup
            properties: {resource_def: {type: p.yaml, properties: {x: {get_param: secret}, y: open}}}
        outputs:
          x: {value: {get_attr: [g, x]}}
          y: {value: {get_attr: [g, y]}}"
        .replace("\n        ", "\n");
    let provider = "parameters: {x: {type: string}, y: {type: string}}
resources: {r: {type: Thing, properties: {old: {digest: [md5, {get_param: x}]}, a: {get_param: y}, key: k}}}
outputs: {x: {value: {get_attr: [r, b]}}, y: {value: {get_attr: [r, a]}}}";
    let run = Run::of(&[("t.yaml", &top), ("p.yaml", provider)], WalkMemory::default());
    assert_eq!(run.node("g/0/r").properties.sensitive, ["b".to_owned(), "key".to_owned()].into());
    assert_eq!(run.outputs.iter().map(|output| output.sensitive).collect::<Vec<_>>(), [true, false]);
}

#[test]
fn no_error_quotes_a_hidden_value() {
    let uses =
        ["n: S", "a: {get_param: S}", "a: {get_file: S}", "a: {get_resource: S}", "a: {if: [S, 1, 2]}"];
    let functions = ["a: {yaql: {expression: int($.data), data: S}}", "a: {if: [{not: S}, 1, 2]}"];
    for property in uses.iter().chain(&functions).map(|text| text.replace('S', "{get_param: p}")) {
        let parameters = "parameters: {p: {type: string, hidden: true, default: s3cret}}";
        let template = format!("{parameters}\nresources: {{r: {{type: Thing, properties: {{{property}}}}}}}");
        let found = errors(&[("t.yaml", &template)]).join("\n");
        assert!(!found.contains("s3cret"), "{found}");
    }
}

#[test]
fn a_template_can_wrap_the_type_that_it_replaces() {
    let top = ("t.yaml", "resources: {r: {type: Thing}}");
    let wrapper = ("lib/w.yaml", "resources: {inner: {type: Thing}}\noutputs: {a: {value: 1}}");
    let registries =
        ["{Thing: lib/w.yaml}", "{Thing: Wrapper}", "{resources: {r: {Thing: Wrapper}}}", "{'Th*': Wrapper}"];
    for registry in registries {
        let environment = format!("resource_registry: {registry}");
        assert_eq!(Run::of(&[top, wrapper, ("env", &environment)], WalkMemory::default()).order(), "r/inner");
    }
}

#[test]
fn a_hook_is_refused_and_not_passed() {
    let environment = "resource_registry: {resources: {db: {hooks: pre-delete}, web: {hooks: []}}}";
    let errors = errors(&[("t.yaml", "resources: {db: {type: Thing}}"), ("env", environment)]);
    assert!(matches!(&errors[..], [only] if only.contains("cannot stop at a hook")), "{errors:?}");
}

#[test]
fn restrictions_reach_into_groups() {
    let top = "resources: {g: {type: OS::Heat::ResourceGroup, properties: {count: 2, resource_def: {type: Thing}}}}";
    let environment = "resource_registry: {resources: {'g*': {'1': {restricted_actions: replace}}}}";
    let run = Run::of(&[("t.yaml", top), ("env", environment)], WalkMemory::default());
    assert_eq!(["g/0", "g/1"].map(|path| run.node(path).restrictions.replace), [false, true]);
}

#[test]
fn an_inline_stack_has_its_region_and_outputs() {
    let run = Run::fresh(
        "outputs: {o: {value: {get_attr: [s, outputs, o]}}}\nresources:
           s:
             type: OS::Heat::Stack
             properties:
               context: {region_name: far}
               parameters: {p: '3'}
               template: |
                 heat_template_version: wallaby
                 parameters: {p: {type: number}}
                 resources: {r: {type: Thing, properties: {a: {get_param: p}}}}
                 outputs: {o: {value: {get_attr: [r, a]}}}",
    );
    assert_eq!((run.node("s/r").region.as_deref(), run.output()), (Some("far"), &json!(3)));
}

#[test]
fn an_existing_resource_is_named_in_its_metadata() {
    let run = Run::fresh(
        "resources:
           a: {type: Thing, metadata: {k: v, hotplate: {existing: {id: '', name: web, create_if_missing: true}}}}
           b: {type: Thing, metadata: {hotplate: {existing: {name: ''}}}}",
    );
    let wanted = Existing { selector: Selector::Name("web".into()), create_if_missing: true };
    assert_eq!((&run.node("a").existing, &run.node("b").existing), (&Some(wanted), &None));
    assert_eq!(Value::from(run.node("a").metadata.values.clone()), json!({"k": "v"}));
}

#[test]
fn a_changed_immutable_parameter_is_refused() {
    let program = |n| {
        load(&[("t.yaml", &format!("parameters: {{p: {{type: number, immutable: true, default: {n}}}}}"))])
    };
    let memory = WalkMemory {
        immutable_parameters: program(1).unwrap().immutable_parameters(),
        ..WalkMemory::default()
    };
    let starts = |n| Walk::new(program(n).unwrap(), Identity::default(), memory.clone()).is_ok();
    assert_eq!([starts(1), starts(2)], [true, false]);
}

#[test]
fn only_attributes_that_are_asked_for_count_as_read() {
    let program = load(&[(
        "t.yaml",
        "resources: {g: {type: OS::Heat::ResourceGroup, properties: {resource_def: {type: Thing}}}}
outputs: {o: {value: {get_attr: [g, attributes, a, b]}}}",
    )]);
    let program = program.unwrap();
    assert_eq!(["a", "b", "show"].map(|name| program.reads_attribute(name)), [true, false, false]);
}

#[test]
fn a_changed_immutable_parameter_of_a_nested_template_is_refused() {
    let walk = |n: u8, immutable_parameters| {
        let top = format!("resources: {{inner: {{type: n.yaml, properties: {{p: {n}}}}}}}");
        let program =
            load(&[("t.yaml", &top), ("n.yaml", "parameters: {p: {type: number, immutable: true}}")]);
        let memory = WalkMemory { immutable_parameters, ..WalkMemory::default() };
        let mut walk = Walk::new(program.unwrap(), Identity::default(), memory).unwrap();
        (matches!(walk.next_step(), Some(Step::Composite(_))), walk.immutable_parameters())
    };
    let (_, applied) = walk(1, Map::new());
    assert_eq!([walk(1, applied.clone()).0, walk(2, applied).0], [true, false]);
}

#[test]
fn an_output_may_refer_to_a_missing_resource_but_not_read_its_attributes() {
    for value in ["{get_resource: gone}", "{get_resource: 5}", "{list_join: ['', [{get_resource: unused}]]}"]
    {
        let text = format!(
            "resources: {{unused: {{type: Thing, condition: false}}}}\noutputs: {{bad: {{value: {value}}}, good: {{value: 1}}}}"
        );
        let fails: Vec<bool> = Run::fresh(&text).outputs.iter().map(|output| output.value.is_err()).collect();
        assert_eq!(fails, [true, false], "{value}");
        let nested = load(&[("t.yaml", "resources: {inner: {type: n.yaml}}"), ("n.yaml", &text)]).unwrap();
        assert_eq!(nested.warnings().len(), 1, "{value}");
    }
    assert!(
        errors(&[("t.yaml", "outputs: {o: {value: {get_attr: [gone, a]}}}")])[0]
            .contains("no resource `gone`")
    );
}

#[test]
fn a_template_for_one_resource_must_fit_the_one_for_all() {
    let environment = "resource_registry: {Mine: all.yaml, Alias: Thing, resources: {one: {Mine: one.yaml, Alias: one.yaml}}}";
    let general = "parameters: {p: {type: string}}\noutputs: {o: {value: 1}}";
    for (kind, special, flaw) in [
        ("Mine", general, None),
        ("Mine", "outputs: {o: {value: 1}}", Some("no parameter `p`")),
        ("Mine", "parameters: {p: {type: string}}", Some("no output `o`")),
        ("Mine", &*general.replace("string", "json"), Some("another type")),
        ("Mine", &*general.replace("{p:", "{q: {type: string}, p:"), Some("requires `q`")),
        ("Alias", general, Some("requires `p`")),
    ] {
        let top = format!("resources: {{one: {{type: {kind}, properties: {{p: x}}}}}}");
        let files =
            [("t.yaml", &*top), ("env.yaml", environment), ("all.yaml", general), ("one.yaml", special)];
        match flaw {
            Some(flaw) => assert!(errors(&files)[0].contains(flaw), "{flaw}"),
            None => assert!(load(&files).is_ok()),
        }
    }
}

#[test]
fn a_no_break_space_is_named_wherever_it_does_harm() {
    for properties in
        ["{a: 1,\u{a0}b: 2}", "{n:\u{a0}1}", "{a:\u{a0}{x: 1,\n      y: 2}}", "{a: {get_param: p\u{a0}}}"]
    {
        let text = format!("resources:\n  r:\n    type: Thing\n    properties: {properties}");
        assert!(errors(&[("t.yaml", &text)])[0].contains("line 4 has a no-break space"), "{properties}");
    }
    let warnings = |value: &str| {
        load(&[("t.yaml", &format!("outputs: {{o: {{value: {value}}}}}"))]).unwrap().warnings().len()
    };
    assert_eq!([warnings("{get_param:\u{a0}p}"), warnings("10\u{a0}km"), warnings("'\u{a0}'")], [1, 0, 0]);
}
