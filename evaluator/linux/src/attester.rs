//! This process's measurement and quotes: Gramine's, or else simulated ones.

use std::{fs, io, path::PathBuf, time::SystemTime};

use hushgate_protocol::{
    Hash,
    evidence::{self, Surroundings},
};

use crate::Options;

#[derive(Clone)]
pub struct Attester {
    pub measurement: Hash,
    has_dcap: bool,
    collateral: Option<PathBuf>,
}

impl Attester {
    pub fn new(options: &Options) -> io::Result<Self> {
        let has_dcap =
            fs::read("/dev/attestation/attestation_type").is_ok_and(|it| it.starts_with(b"dcap"));
        // Read once: Gramine opens no file while a quote is being made, and that can hang.
        let measurement = if has_dcap {
            // The processor fills this in, and it begins with MRENCLAVE.
            let own = fs::read("/dev/attestation/my_target_info")?;
            Hash(*own.first_chunk().ok_or(io::ErrorKind::UnexpectedEof)?)
        } else {
            Hash::of(&fs::read(&options.program)?)
        };
        // The host names the file, and its content is sent to others.
        let collateral = options.path("--collateral").filter(|_| has_dcap);
        if collateral.as_ref().is_some_and(|it| !it.ends_with("collateral.json")) {
            return Err(io::Error::other("the collateral's name must be collateral.json"));
        }
        Ok(Self { measurement, has_dcap, collateral })
    }

    /// On hardware this waits for the host, perhaps for ever.
    pub fn quote(&self, report_data: [u8; 64]) -> io::Result<Vec<u8>> {
        if !self.has_dcap {
            return Ok(evidence::simulate(&self.measurement, &report_data));
        }
        fs::write("/dev/attestation/user_report_data", report_data)?;
        fs::read("/dev/attestation/quote")
    }
}

impl Surroundings for Attester {
    fn is_simulated(&self) -> bool {
        !self.has_dcap
    }

    /// Read anew for each link, since it expires within a month.
    fn collateral(&self) -> Option<String> {
        fs::read_to_string(self.collateral.as_ref()?).ok()
    }

    fn unix_time(&self) -> u64 {
        SystemTime::UNIX_EPOCH.elapsed().map_or(0, |time| time.as_secs())
    }
}
