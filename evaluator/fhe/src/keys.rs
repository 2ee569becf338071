//! The owner's secret key, and the evaluation key that travels as two seeds and the rest.

use hushgate_protocol::manifest::placement::{HEADER_BYTES, KEY_BYTES};
use tfhe::{
    boolean::prelude::{ClientKey, ServerKey},
    core_crypto::{commons::math::random::Seed, prelude::*},
};

use crate::format::{self, EVALUATION_KEY, KeyId, PARAMETERS, SECRET_KEY};

const SMALL_KEY_WORDS: usize = PARAMETERS.lwe_dimension.0;
const LARGE_KEY_WORDS: usize = PARAMETERS.glwe_dimension.0 * PARAMETERS.polynomial_size.0;
const GLWE_SIZE: usize = PARAMETERS.glwe_dimension.0 + 1;
const BOOTSTRAP_BYTES: usize =
    4 * SMALL_KEY_WORDS * PARAMETERS.pbs_level.0 * GLWE_SIZE * PARAMETERS.polynomial_size.0;
const SWITCH_BYTES: usize = 4 * LARGE_KEY_WORDS * PARAMETERS.ks_level.0;
const SEED_BYTES: usize = 16;
const _: () = assert!(KEY_BYTES == HEADER_BYTES + 2 * SEED_BYTES + BOOTSTRAP_BYTES + SWITCH_BYTES);

/// The most that [`expand`] holds, with its argument: the bootstrapping key whole, once as words
/// and once as a Fourier transform of twice the size, and the whole switching key.
pub const EXPANSION_BYTES: usize =
    KEY_BYTES + 3 * GLWE_SIZE * BOOTSTRAP_BYTES + (SMALL_KEY_WORDS + 1) * SWITCH_BYTES;

pub struct SecretKey {
    pub id: KeyId,
    pub client: ClientKey,
}

impl SecretKey {
    pub const BYTES: usize = HEADER_BYTES + 4 * (SMALL_KEY_WORDS + LARGE_KEY_WORDS);

    pub fn generate() -> Self {
        Self { id: new_seeder().seed().0.to_le_bytes(), client: ClientKey::new(&PARAMETERS) }
    }

    pub fn to_bytes(&self) -> Vec<u8> {
        let (small, large, _) = self.client.clone().into_raw_parts();
        [SECRET_KEY.header(&self.id), format::bytes(small.as_ref()), format::bytes(large.as_ref())]
            .concat()
    }

    pub fn parse(bytes: &[u8]) -> Result<Self, String> {
        let (id, body) = SECRET_KEY.open(bytes, Self::BYTES - HEADER_BYTES)?;
        let (small, large) = body.split_at(4 * SMALL_KEY_WORDS);
        let client = ClientKey::new_from_raw_parts(
            LweSecretKey::from_container(format::words(small)),
            GlweSecretKey::from_container(format::words(large), PARAMETERS.polynomial_size),
            PARAMETERS,
        );
        Ok(Self { id, client })
    }

    pub fn evaluation_key(&self) -> Vec<u8> {
        let (small, large, _) = self.client.clone().into_raw_parts();
        let seeder = &mut *new_seeder();
        let seeds = [(); 2].map(|()| seeder.seed().0.to_le_bytes());
        let mut bootstrap = bootstrap_key(seeds[0], &vec![0; BOOTSTRAP_BYTES]);
        let noise = PARAMETERS.glwe_noise_distribution;
        par_generate_seeded_lwe_bootstrap_key(&small, &large, &mut bootstrap, noise, seeder);
        let mut switch = switching_key(seeds[1], &vec![0; SWITCH_BYTES]);
        let (large, noise) = (large.into_lwe_secret_key(), PARAMETERS.lwe_noise_distribution);
        generate_seeded_lwe_keyswitch_key(&large, &small, &mut switch, noise, seeder);
        let bodies = [bootstrap.as_ref(), switch.as_ref()].map(format::bytes);
        [EVALUATION_KEY.header(&self.id), seeds.concat(), bodies.concat()].concat()
    }
}

pub fn id_of(evaluation_key: &[u8]) -> Result<KeyId, String> {
    Ok(EVALUATION_KEY.open(evaluation_key, KEY_BYTES - HEADER_BYTES)?.0)
}

/// Takes a key that [`id_of`] accepts. The library's own expansion would start threads, which a
/// confined evaluator cannot.
pub fn expand(evaluation_key: &[u8]) -> ServerKey {
    let (seeds, bodies) = evaluation_key[HEADER_BYTES..].split_at(2 * SEED_BYTES);
    let (seeds, (bootstrap, switch)) = (seeds.as_chunks().0, bodies.split_at(BOOTSTRAP_BYTES));
    let bootstrap = bootstrap_key(seeds[0], bootstrap).decompress_into_lwe_bootstrap_key();
    let mut transformed = FourierLweBootstrapKey::new(
        PARAMETERS.lwe_dimension,
        GlweSize(GLWE_SIZE),
        PARAMETERS.polynomial_size,
        PARAMETERS.pbs_base_log,
        PARAMETERS.pbs_level,
    );
    convert_standard_lwe_bootstrap_key_to_fourier(&bootstrap, &mut transformed);
    let switch = switching_key(seeds[1], switch).decompress_into_lwe_keyswitch_key();
    ServerKey::from_raw_parts(transformed, switch, PARAMETERS.encryption_key_choice.into())
}

fn bootstrap_key(seed: [u8; SEED_BYTES], body: &[u8]) -> SeededLweBootstrapKeyOwned<u32> {
    SeededLweBootstrapKey::from_container(
        format::words(body),
        GlweSize(GLWE_SIZE),
        PARAMETERS.polynomial_size,
        PARAMETERS.pbs_base_log,
        PARAMETERS.pbs_level,
        Seed(u128::from_le_bytes(seed)).into(),
        CiphertextModulus::new_native(),
    )
}

fn switching_key(seed: [u8; SEED_BYTES], body: &[u8]) -> SeededLweKeyswitchKeyOwned<u32> {
    SeededLweKeyswitchKey::from_container(
        format::words(body),
        PARAMETERS.ks_base_log,
        PARAMETERS.ks_level,
        PARAMETERS.lwe_dimension.to_lwe_size(),
        Seed(u128::from_le_bytes(seed)).into(),
        CiphertextModulus::new_native(),
    )
}
