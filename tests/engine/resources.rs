use std::cmp::Ordering::{self, Equal, Greater, Less};

use heddle::{
    Calculator, Error, Label, LabelSelector, ResourceError, ResourceType, Resources, Settings,
};

use crate::support::*;

type Triple = (u64, u64, u64);

fn triple((memory, vcores, gpus): Triple) -> Resources {
    Resources::new(memory, vcores).with("gpu", gpus as f64)
}

#[test]
fn dominant_shares_ignore_a_type_whose_total_is_zero() {
    let table: [(Triple, Triple, Triple, Ordering); 11] = [
        ((4, 4, 0), (2, 1, 1), (1, 1, 2), Greater),
        ((4, 4, 0), (2, 2, 1), (1, 2, 2), Greater),
        ((4, 4, 0), (2, 2, 1), (2, 2, 2), Equal),
        ((4, 4, 0), (0, 1, 2), (1, 1, 2), Less),
        ((0, 0, 0), (2, 1, 1), (1, 2, 1), Equal),
        ((0, 0, 0), (1, 1, 1), (1, 1, 2), Less),
        ((4, 4, 4), (2, 1, 0), (0, 1, 2), Equal),
        ((4, 4, 4), (3, 1, 1), (2, 2, 2), Greater),
        ((102_400, 100, 0), (12_288, 6, 0), (10_240, 10, 0), Greater),
        ((102_400, 100, 0), (12_288, 6, 0), (10_240, 20, 0), Less),
        ((102_400, 100, 0), (10_240, 5, 0), (10_240, 10, 0), Less),
    ];
    for row @ (total, left, right, expected) in table {
        let compare = |left, right| {
            Calculator::Dominant.compare(&triple(total), &triple(left), &triple(right))
        };
        assert_eq!(
            (compare(left, right), compare(right, left)),
            (Ok(expected), Ok(expected.reverse())),
            "{row:?}"
        );
    }
}

#[test]
fn a_limit_is_passed_in_any_type_whatever_the_dominant_shares_say() {
    let fits = |amount, limit| Calculator::Dominant.fits(&triple(amount), &triple(limit)).unwrap();
    assert!(!fits((12_288, 6, 0), (10_240, 10, 0)));
    assert!(!fits((12_288, 6, 0), (10_240, 20, 0)));
    assert!(fits((10_240, 5, 0), (10_240, 10, 0)));
    assert!(Calculator::Memory.fits(&triple((1, 99, 0)), &triple((1, 1, 0))).unwrap());
}

#[test]
fn what_fits_never_compares_as_larger_and_text_reads_back() {
    let mut dice = fastrand::Rng::with_seed(1);
    let mut random = || {
        Resources::new(dice.u64(..6), dice.u64(..6))
            .with("gpu", f64::from(dice.u32(..4000)) / 1000.0)
    };
    for _ in 0..2000 {
        let (total, left, right) = (random(), random(), random());
        if Calculator::Dominant.fits(&left, &right).unwrap() {
            assert!(Calculator::Dominant.compare(&total, &left, &right).unwrap().is_le());
        }
        assert_eq!(left.to_string().parse(), Ok(left.clone()));
        assert_eq!(
            serde_json::from_str::<Resources>(&serde_json::to_string(&left).unwrap()).unwrap(),
            left
        );
    }
}

#[test]
fn amounts_are_read_as_people_write_them() {
    let expected = Resources::new(2048, 0).with("vcores", 0.5).with("yarn.io/gpu", 2.0);
    for text in [
        "memory=2Gi,cpu=500m,gpu=2",
        " Memory-MB = 2048 ; VCORES = .5 ; GPU=2.0, ",
        "gpu=2,cpu=0.50,memory=2 Gi",
    ] {
        assert_eq!(size(text), expected, "{text}");
    }
}

#[test]
fn a_bad_amount_names_its_cause() {
    let error = |text: &str| text.parse::<Resources>().unwrap_err();
    assert!(matches!(error("memory"), ResourceError::Malformed { .. }));
    assert!(matches!(error("cpu=1,vcores=2"), ResourceError::Repeated { .. }));
    for text in ["cpu=-1", "cpu=", "cpu=0.0001", "cpu=1e9x3", "cpu=１"] {
        assert!(matches!(error(text), ResourceError::BadAmount { .. }), "{text}");
    }
    for text in ["memory=4gb", "memory=512m"] {
        assert!(matches!(error(text), ResourceError::BadUnit { .. }), "{text}");
    }
}

#[test]
fn a_custom_type_is_converted_to_its_declared_unit() {
    let engine =
        simulated(Settings::new().resource_type(ResourceType::new("disk").unit("Gi").unwrap()));
    add_nodes(&engine, 1, "cpu=8,disk=1Ti");
    let granted = obtain(
        &engine,
        &app(&engine, "default", "ana"),
        heddle::Ask::new(size("disk=409600Mi")).count(5),
    );
    assert_eq!(Vec::from_iter(granted.iter().map(|it| it.size.get("disk"))), [400.0, 400.0]);

    let refusal = |each| engine.add_node("bad", size(each)).wait().unwrap_err();
    assert!(matches!(refusal("fpga=1"), Error::Resources(ResourceError::UnknownType { .. })));
    assert!(matches!(
        refusal("memory=99999999999999999999"),
        Error::Resources(ResourceError::TooLarge { .. })
    ));
    assert!(matches!(refusal("gpu=65"), Error::BadNode { .. }));
}

#[test]
fn a_wildcard_matches_whole_members() {
    let matches = |selector: &str, label: &str| {
        selector.parse::<LabelSelector>().unwrap().matches(&label.parse::<Label>().unwrap())
    };
    assert!(
        matches("*GPU*", "SSD&GPU")
            && matches("*GPU*&*SSD*", "FPGA&SSD&GPU")
            && matches("SSD&GPU", "GPU&SSD")
    );
    assert!(
        !matches("*GPU*", "GPU2") && !matches("GPU", "GPU&SSD") && !matches("*GPU*&*SSD*", "GPU")
    );
    assert!(
        ["*", "GPU*", "*GPU*&SSD", "a&&b", "-a"]
            .iter()
            .all(|text| text.parse::<LabelSelector>().is_err())
    );
}
