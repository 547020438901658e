//! `doctor`: what this machine can compute on.

use std::env;

use super::{options::Invocation, print};
use crate::{
    device::{free_host_memory, survey},
    error::Result,
    recipe::json,
};

pub fn run(qvis: &Invocation) -> Result<()> {
    let survey = survey();
    let memory = free_host_memory();
    let visible = env::var("CUDA_VISIBLE_DEVICES").ok();
    let mut data = json(&survey);
    data["version"] = env!("CARGO_PKG_VERSION").into();
    data["free_memory"] = memory.into();
    data["driver"] = json(&survey.driver.as_ref().ok());
    data["driver_problem"] = json(&survey.driver.as_ref().err());
    data["cuda_visible_devices"] = json(&visible);
    qvis.print_result(&data, || {
        let size = |bytes: usize| print::bytes(bytes as u64);
        let mut rows = vec![
            ("qvis".into(), env!("CARGO_PKG_VERSION").into()),
            ("cpu".into(), format!("{} threads, {}", survey.threads, survey.simd)),
            ("memory".into(), format!("{} free", size(memory))),
            ("driver".into(), survey.driver.clone().unwrap_or_else(|problem| problem)),
        ];
        rows.extend(visible.map(|visible| ("visible".into(), format!("CUDA_VISIBLE_DEVICES={visible}"))));
        for gpu in &survey.gpus {
            let (free, all) = (size(gpu.free_memory), size(gpu.memory));
            let verdict = gpu.problem.as_deref().unwrap_or("usable");
            let text = format!("{}, compute capability {}, {free} free of {all}: {verdict}", gpu.name, gpu.capability);
            rows.push((format!("cuda:{}", gpu.ordinal), text));
        }
        let auto = match survey.gpus.iter().find(|gpu| gpu.problem.is_none()) {
            Some(gpu) => {
                format!("cuda:{} or the next GPU with room, but for jobs too small to repay starting one", gpu.ordinal)
            }
            None => "the CPU".into(),
        };
        rows.push(("auto".into(), auto));
        print::table(rows.into_iter().map(|(name, text): (String, String)| vec![name, text]))
    })
}
