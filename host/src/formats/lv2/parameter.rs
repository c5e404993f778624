//! Reads a control port or a property as a parameter.

use super::graph::Graph;
use super::uris::{lv2, port_props, rdf, rdfs};
use crate::plugin::{Parameter, Scale, USUAL_RATE};

/// The values that have a name, in rising order.
pub type Labels = Vec<(f64, String)>;

pub fn read(
    graph: &Graph,
    subject: &str,
    is_toggle: bool,
    is_integer: bool,
) -> (Parameter, Labels) {
    let has = |property| graph.says(subject, lv2::PORT_PROPERTY, property);
    let number = |predicate| graph.number(subject, predicate).unwrap_or(f64::NAN);
    let (mut range, mut default) =
        ([number(lv2::MINIMUM), number(lv2::MAXIMUM)], number(lv2::DEFAULT));
    if has(lv2::SAMPLE_RATE) {
        // Some plugins give the default as a share of the rate too, and others in hertz.
        default *= if default <= range[1] { USUAL_RATE } else { 1.0 };
        range = range.map(|bound| bound * USUAL_RATE);
    }
    let mut labels = Vec::from_iter(graph.all(subject, lv2::SCALE_POINT).filter_map(|point| {
        let label = graph.text(point.text(), rdfs::LABEL).unwrap_or_default();
        Some((graph.number(point.text(), rdf::VALUE)?, label.to_owned()))
    }));
    labels.sort_by(|a, b| a.0.total_cmp(&b.0));
    let is_enumeration = has(lv2::ENUMERATION) && labels.len() > 1;
    // JUCE declares the choices of 0 to N at values from 0 to 1, but reads them from 0 to N.
    if is_enumeration && range == [0.0, (labels.len() - 1) as f64] {
        (0..).zip(&mut labels).for_each(|(choice, label)| label.0 = f64::from(choice));
    }
    let scale = match () {
        () if is_toggle => {
            range = [0.0, 1.0];
            Scale::Integer
        }
        () if is_enumeration => Scale::Listed(labels.iter().map(|it| it.0).collect()),
        () if is_integer => Scale::Integer,
        () if has(port_props::LOGARITHMIC) => Scale::Logarithmic,
        () => Scale::Linear,
    };
    let name =
        [lv2::NAME, rdfs::LABEL, lv2::SYMBOL].into_iter().find_map(|it| graph.text(subject, it));
    (Parameter::new(name.unwrap_or(subject).into(), range, default, scale), labels)
}
