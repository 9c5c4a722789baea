//! Instructions where the signs of a mask choose the lanes to move: variable blends, masked moves and gathers.
//!
//! A lane that is not chosen must not fault. The IR has no conditional access, so its access goes to a harmless place.

use iced_x86::{Mnemonic, OpKind};

use super::Parts;
use crate::expr::BinaryOp;
use crate::ir::intrinsic::LaneOp;
use crate::ir::{Destination, Exit, JumpKind, Temp};
use crate::x86::lifter::{Lifter, Meaning};
use crate::x86::reg;

pub(super) fn meaning(name: Mnemonic) -> Option<Meaning> {
    use Mnemonic::*;
    Some(match name {
        Pblendvb => |l| l.blend_by_signs(8),
        Blendvps => |l| l.blend_by_signs(32),
        Blendvpd => |l| l.blend_by_signs(64),
        Maskmovdqu => Lifter::maskmovdqu,
        Vmaskmovps | Vpmaskmovd => |l| l.move_masked(32),
        Vmaskmovpd | Vpmaskmovq => |l| l.move_masked(64),
        Vgatherdps | Vpgatherdd => |l| l.gather(32, 32),
        Vgatherdpd | Vpgatherdq => |l| l.gather(32, 64),
        Vgatherqps | Vpgatherqd => |l| l.gather(64, 32),
        Vgatherqpd | Vpgatherqq => |l| l.gather(64, 64),
        _ => return None,
    })
}

impl Lifter {
    /// The lanes of `new` where those of `mask` are negative, and of `old` elsewhere.
    fn blended(&mut self, old: Temp, new: Temp, mask: Temp, bits: u8) -> Temp {
        let zero = self.ir.constant(0, 64);
        let chosen = self.lanewise(LaneOp::GreaterSigned, bits, zero, mask);
        let (taken, kept) = (self.ir.and(new, chosen), self.and_not(chosen, old));
        self.ir.or(taken, kept)
    }

    fn blend_by_signs(&mut self, bits: u8) {
        let [old, new] = self.read_sources();
        let masks = self.vector_operand(3).unwrap_or(reg::ymm(0)).map(|slot| self.ir.get(slot, 64));
        let words: Parts = (0..old.len()).map(|at| self.blended(old[at], new[at], masks[at], bits)).collect();
        self.write_vector(&words);
    }

    /// The bytes that are not chosen are written back. A CPU, too, may fault on them.
    fn maskmovdqu(&mut self) {
        let width = if self.instruction.op0_kind() == OpKind::MemorySegRDI { 64 } else { 32 };
        let offset = self.ir.get(reg::RDI, width);
        self.operand_address = Some(self.in_segment(offset));
        let [old, new, masks] = [0, 1, 2].map(|operand| self.read_unaligned(operand));
        let words = [0, 1].map(|at| self.blended(old[at], new[at], masks[at], 8));
        self.write_vector(&words);
    }

    fn chosen_lanes(&mut self, operand: u32, bits: u32, count: u32) -> Parts {
        self.read_lanes(operand, bits, count).iter().map(|&lane| self.is_negative(lane)).collect()
    }

    /// What is at `address` if `is_chosen`, and else `otherwise`. The harmless place is the instruction itself.
    fn load_if(&mut self, is_chosen: Temp, address: Temp, otherwise: Temp) -> Temp {
        let harmless = self.ir.constant(self.instruction.ip() & !7, 64);
        let address = self.ir.ite(is_chosen, address, harmless);
        let loaded = self.ir.load(address, otherwise.width(), self.is_on_stack());
        self.ir.ite(is_chosen, loaded, otherwise)
    }

    fn move_masked(&mut self, bits: u32) {
        let (count, start) = (self.width(1) / bits, self.address());
        let chosen = self.chosen_lanes(1, bits, count);
        let addresses: Parts = (0..count).map(|number| self.offset(start, (number * bits / 8).into())).collect();
        if self.vector_operand(0).is_none() {
            let values = self.read_lanes(2, bits, count);
            return self.store_chosen(&chosen, [addresses, values]);
        }
        let zero = self.ir.constant(0, bits);
        let lanes: Parts = chosen.iter().zip(addresses).map(|(&it, address)| self.load_if(it, address, zero)).collect();
        self.write_lanes(&lanes);
    }

    /// A lane that is not chosen repeats the store of one that is.
    fn store_chosen(&mut self, chosen: &[Temp], lanes: [Parts; 2]) {
        let all = self.join(chosen);
        let has_none = self.is_zero(all);
        self.ir.skip_if(has_none);
        self.exit = Some(Exit::Jump(Destination::Direct(self.instruction.next_ip()), JumpKind::Plain));
        let [addresses, values] = lanes.map(|parts| {
            let pairs = || chosen.iter().zip(&parts);
            let last = pairs().fold(parts[0], |earlier, (&is_chosen, &part)| self.ir.ite(is_chosen, part, earlier));
            pairs().map(|(&is_chosen, &part)| self.ir.ite(is_chosen, part, last)).collect::<Parts>()
        });
        for (address, value) in addresses.into_iter().zip(values) {
            self.store_in_segment(address, value);
        }
    }

    /// At a fault no lane has been loaded, where a CPU has loaded those below it.
    fn gather(&mut self, index_bits: u32, bits: u32) {
        let (index, width) = (self.instruction.memory_index(), self.address_width());
        let count = (index.size() as u32 * 8 / index_bits).min(self.width(0) / bits);
        let indices = reg::ymm(index.number()).map(|slot| self.ir.get(slot, 64));
        let (chosen, mut lanes) = (self.chosen_lanes(2, bits, count), self.read_lanes(0, bits, count));
        let (base, scale) = (self.effective_address(width), self.instruction.memory_index_scale());
        for (number, (lane, is_chosen)) in (0..).zip(lanes.iter_mut().zip(chosen)) {
            let index = self.lane(&indices, index_bits, number);
            let index = self.ir.sign_extend(index, 64);
            let scaled = self.ir.with_constant(BinaryOp::Shl, index, scale.ilog2().into());
            let scaled = self.ir.resize(scaled, width);
            let offset = self.ir.add(base, scaled);
            let address = self.in_segment(offset);
            *lane = self.load_if(is_chosen, address, *lane);
        }
        self.write_lanes(&lanes);
        self.clear(&reg::ymm(self.instruction.op2_register().number()));
    }
}
