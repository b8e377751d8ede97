//! SimGrid's network models, as values of our `Model`.

use super::error::SettingCause;
use crate::network::model::{Factors, Model};

pub const SMPI: &str = "SimGrid's SMPI";
pub const LV08: &str = "SimGrid's LV08";
pub const CM02: &str = "SimGrid's CM02";

/// The load that acknowledgements put on the reverse route, per unit of a flow's rate.
pub const CROSS_TRAFFIC: f64 = 0.05;

/// Sizes on the wire, each with the factors for latency and bandwidth above it.
const SMPI_FACTORS: [(u64, f64, f64); 9] = [
    (0, 2.01467, 0.812084),
    (257, 1.95341, 0.338112),
    (732, 1.9503, 0.341987),
    (1426, 1.61075, 0.608902),
    (3484, 1.88101, 0.77493),
    (5776, 2.18796, 1.08739),
    (9376, 2.59299, 0.58729),
    (15424, 3.48845, 0.697866),
    (65472, 11.6436, 0.940694),
];

/// The model for a value of `network/model`, in any letter case.
pub fn named(name: &str) -> Result<Model, SettingCause> {
    match name.to_uppercase().as_str() {
        "SMPI" => Ok(smpi()),
        "LV08" => Ok(Model {
            name: LV08,
            latency_factors: Factors::constant(13.01),
            bandwidth_factors: Factors::constant(0.97),
            share_penalty: Some(20537.0),
            ..cm02()
        }),
        "CM02" => Ok(cm02()),
        "RAW" => Ok(Model {
            name: "SimGrid's raw",
            window: f64::INFINITY,
            reverse_load: 0.0,
            ..cm02()
        }),
        _ => Err(SettingCause::UnknownModel(name.into())),
    }
}

/// The default under `smpirun`.
pub fn smpi() -> Model {
    let latency = SMPI_FACTORS.map(|(size, latency, _)| (size, latency));
    let bandwidth = SMPI_FACTORS.map(|(size, _, bandwidth)| (size, bandwidth));
    Model {
        name: SMPI,
        latency_factors: Factors::new(latency.into()),
        bandwidth_factors: Factors::new(bandwidth.into()),
        share_penalty: Some(8775.0),
        ..cm02()
    }
}

fn cm02() -> Model {
    Model {
        name: CM02,
        departure_limit: 0,
        envelope_travels: false,
        envelope_bytes: 16,
        window: 4_194_304.0,
        reverse_load: CROSS_TRAFFIC,
        share_penalty: Some(0.0),
        keeps_first_bandwidth: true,
        ..Model::plain(Model::DEFAULT_EAGER_LIMIT)
    }
}
