//! The instructions that are used, by their forms.
//!
//! A row has the narrowest code of an instruction, which the wider ones follow. A second code is
//! for what the first cannot encode: a long immediate, or all that needs EVEX.

use iced_x86::Code;

use super::form::Size::{Full, Half, Mask, Quarter, R8, R16, R32, R64, Word, Xmm};
use super::form::{Form, Immediate, Swap};

pub struct Row {
    pub form: Form,
    pub codes: &'static [Code],
}

const UNARY: Form = Form::of(Full, &[Full]).reading(0);
const BINARY: Form = Form::of(Full, &[Full, Full]).reading(1);
const SCALAR: Form = Form::of(Xmm, &[Xmm, Xmm]).reading(1);

macro_rules! instructions {
    ($($form:expr => { $($name:ident = $($code:ident)|+,)* })*) => {
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
        pub enum Name { $($($name,)*)* }

        impl Name {
            pub const ALL: &[Self] = &[$($(Self::$name,)*)*];

            pub fn row(self) -> &'static Row {
                static ROWS: &[Row] = &[$($(Row { form: $form, codes: &[$(Code::$code),+] },)*)*];
                &ROWS[self as usize]
            }
        }
    };
}

instructions! {
    // General registers
    Form::of(Word, &[Word, Word]).reading(1).tied().commutative() => {
        Add = Add_r32_rm32,
        And = And_r32_rm32,
        Or = Or_r32_rm32,
        Xor = Xor_r32_rm32,
    }
    Form::of(Word, &[Word, Word]).reading(1).tied().commutative().lasting(4) => {
        Imul = Imul_r32_rm32,
    }
    Form::of(Word, &[Word, Word]).reading(1).tied() => { Sub = Sub_r32_rm32, }
    Form::of(Word, &[Word]).tied().with(Immediate::Word) => {
        AndBy = And_rm32_imm8 | And_rm32_imm32,
        OrBy = Or_rm32_imm8 | Or_rm32_imm32,
        XorBy = Xor_rm32_imm8 | Xor_rm32_imm32,
    }
    Form::of(Word, &[Word]).reading(0).with(Immediate::Word).lasting(4) => {
        ImulBy = Imul_r32_rm32_imm8 | Imul_r32_rm32_imm32,
    }
    Form::of(Word, &[Word]).tied().with(Immediate::Byte) => {
        ShlBy = Shl_rm32_imm8,
        ShrBy = Shr_rm32_imm8,
        SarBy = Sar_rm32_imm8,
        RolBy = Rol_rm32_imm8,
    }
    Form::of(Word, &[Word, Word]).reading(0) => {
        Shlx = VEX_Shlx_r32_rm32_r32,
        Shrx = VEX_Shrx_r32_rm32_r32,
        Sarx = VEX_Sarx_r32_rm32_r32,
    }
    Form::of(Word, &[Word]).reading(0) => {
        Popcnt = Popcnt_r32_rm32,
        Lzcnt = Lzcnt_r32_rm32,
    }
    Form::of(Word, &[Word]).tied() => { Neg = Neg_rm32, }
    Form::of(Word, &[]).locating() => { Lea = Lea_r32_m, }
    Form::of(Word, &[Word]).copying() => { Mov = Mov_r32_rm32, }
    Form::of(Word, &[R8]).copying() => {
        Movzxb = Movzx_r32_rm8,
        Movsxb = Movsx_r32_rm8,
    }
    Form::of(Word, &[R16]).copying() => {
        Movzxw = Movzx_r32_rm16,
        Movsxw = Movsx_r32_rm16,
    }
    Form::of(R64, &[R32]).copying() => { Movsxd = Movsxd_r64_rm32, }
    Form::store(&[R8]) => { Store8 = Mov_rm8_r8, }
    Form::store(&[R16]) => { Store16 = Mov_rm16_r16, }
    Form::store(&[Word]) => { Store = Mov_rm32_r32, }
    Form::taking(&[]).locating() => { Prefetch = Prefetcht0_m8, }

    // Flags and control
    Form::taking(&[Word, Word]).reading(1) => { Cmp = Cmp_r32_rm32, }
    Form::taking(&[Word]).reading(0).with(Immediate::Word) => {
        CmpBy = Cmp_rm32_imm8 | Cmp_rm32_imm32,
        TestBy = Test_rm32_imm32,
    }
    Form::taking(&[Xmm, Xmm]).reading(1) => {
        Ucomiss = VEX_Vucomiss_xmm_xmmm32 | EVEX_Vucomiss_xmm_xmmm32_sae,
        Ucomisd = VEX_Vucomisd_xmm_xmmm64 | EVEX_Vucomisd_xmm_xmmm64_sae,
    }
    Form::of(R8, &[]).with(Immediate::Condition(1)) => { Set = Seto_rm8, }
    Form::of(Word, &[Word, Word]).reading(1).tied().with(Immediate::Condition(3)).swapping(Swap::Condition) => {
        Cmov = Cmovo_r32_rm32,
    }
    Form::taking(&[Word, Word]).implicit() => {
        Quotient = Div_rm32,
        Remainder = Div_rm32,
        SignedQuotient = Idiv_rm32,
        SignedRemainder = Idiv_rm32,
        HighProduct = Mul_rm32,
        SignedHighProduct = Imul_rm32,
    }
    Form::taking(&[]) => {
        Call = Call_rel32_64,
        Return = Retnq,
        Trap = Ud2,
    }

    // Floats
    BINARY.commutative().lasting(4) => {
        Addps = VEX_Vaddps_xmm_xmm_xmmm128 | EVEX_Vaddps_xmm_k1z_xmm_xmmm128b32,
        Addpd = VEX_Vaddpd_xmm_xmm_xmmm128 | EVEX_Vaddpd_xmm_k1z_xmm_xmmm128b64,
        Mulps = VEX_Vmulps_xmm_xmm_xmmm128 | EVEX_Vmulps_xmm_k1z_xmm_xmmm128b32,
        Mulpd = VEX_Vmulpd_xmm_xmm_xmmm128 | EVEX_Vmulpd_xmm_k1z_xmm_xmmm128b64,
    }
    SCALAR.commutative().lasting(4) => {
        Addss = VEX_Vaddss_xmm_xmm_xmmm32 | EVEX_Vaddss_xmm_k1z_xmm_xmmm32_er,
        Addsd = VEX_Vaddsd_xmm_xmm_xmmm64 | EVEX_Vaddsd_xmm_k1z_xmm_xmmm64_er,
        Mulss = VEX_Vmulss_xmm_xmm_xmmm32 | EVEX_Vmulss_xmm_k1z_xmm_xmmm32_er,
        Mulsd = VEX_Vmulsd_xmm_xmm_xmmm64 | EVEX_Vmulsd_xmm_k1z_xmm_xmmm64_er,
    }
    BINARY => {
        Minps = VEX_Vminps_xmm_xmm_xmmm128 | EVEX_Vminps_xmm_k1z_xmm_xmmm128b32,
        Minpd = VEX_Vminpd_xmm_xmm_xmmm128 | EVEX_Vminpd_xmm_k1z_xmm_xmmm128b64,
        Maxps = VEX_Vmaxps_xmm_xmm_xmmm128 | EVEX_Vmaxps_xmm_k1z_xmm_xmmm128b32,
        Maxpd = VEX_Vmaxpd_xmm_xmm_xmmm128 | EVEX_Vmaxpd_xmm_k1z_xmm_xmmm128b64,
    }
    BINARY.lasting(4) => {
        Subps = VEX_Vsubps_xmm_xmm_xmmm128 | EVEX_Vsubps_xmm_k1z_xmm_xmmm128b32,
        Subpd = VEX_Vsubpd_xmm_xmm_xmmm128 | EVEX_Vsubpd_xmm_k1z_xmm_xmmm128b64,
    }
    BINARY.lasting(12) => {
        Divps = VEX_Vdivps_xmm_xmm_xmmm128 | EVEX_Vdivps_xmm_k1z_xmm_xmmm128b32,
        Divpd = VEX_Vdivpd_xmm_xmm_xmmm128 | EVEX_Vdivpd_xmm_k1z_xmm_xmmm128b64,
    }
    SCALAR => {
        Minss = VEX_Vminss_xmm_xmm_xmmm32 | EVEX_Vminss_xmm_k1z_xmm_xmmm32_sae,
        Minsd = VEX_Vminsd_xmm_xmm_xmmm64 | EVEX_Vminsd_xmm_k1z_xmm_xmmm64_sae,
        Maxss = VEX_Vmaxss_xmm_xmm_xmmm32 | EVEX_Vmaxss_xmm_k1z_xmm_xmmm32_sae,
        Maxsd = VEX_Vmaxsd_xmm_xmm_xmmm64 | EVEX_Vmaxsd_xmm_k1z_xmm_xmmm64_sae,
    }
    SCALAR.lasting(4) => {
        Subss = VEX_Vsubss_xmm_xmm_xmmm32 | EVEX_Vsubss_xmm_k1z_xmm_xmmm32_er,
        Subsd = VEX_Vsubsd_xmm_xmm_xmmm64 | EVEX_Vsubsd_xmm_k1z_xmm_xmmm64_er,
    }
    SCALAR.lasting(12) => {
        Divss = VEX_Vdivss_xmm_xmm_xmmm32 | EVEX_Vdivss_xmm_k1z_xmm_xmmm32_er,
        Divsd = VEX_Vdivsd_xmm_xmm_xmmm64 | EVEX_Vdivsd_xmm_k1z_xmm_xmmm64_er,
        Sqrtss = VEX_Vsqrtss_xmm_xmm_xmmm32 | EVEX_Vsqrtss_xmm_k1z_xmm_xmmm32_er,
        Sqrtsd = VEX_Vsqrtsd_xmm_xmm_xmmm64 | EVEX_Vsqrtsd_xmm_k1z_xmm_xmmm64_er,
    }
    UNARY.lasting(12) => {
        Sqrtps = VEX_Vsqrtps_xmm_xmmm128 | EVEX_Vsqrtps_xmm_k1z_xmmm128b32,
        Sqrtpd = VEX_Vsqrtpd_xmm_xmmm128 | EVEX_Vsqrtpd_xmm_k1z_xmmm128b64,
    }
    UNARY.with(Immediate::Byte).lasting(4) => {
        Roundps = VEX_Vroundps_xmm_xmmm128_imm8 | EVEX_Vrndscaleps_xmm_k1z_xmmm128b32_imm8,
        Roundpd = VEX_Vroundpd_xmm_xmmm128_imm8 | EVEX_Vrndscalepd_xmm_k1z_xmmm128b64_imm8,
    }
    SCALAR.with(Immediate::Byte).lasting(4) => {
        Roundss = VEX_Vroundss_xmm_xmm_xmmm32_imm8 | EVEX_Vrndscaless_xmm_k1z_xmm_xmmm32_imm8_sae,
        Roundsd = VEX_Vroundsd_xmm_xmm_xmmm64_imm8 | EVEX_Vrndscalesd_xmm_k1z_xmm_xmmm64_imm8_sae,
    }
    BINARY.with(Immediate::Byte).commutative() => {
        Rangeps = EVEX_Vrangeps_xmm_k1z_xmm_xmmm128b32_imm8,
        Rangepd = EVEX_Vrangepd_xmm_k1z_xmm_xmmm128b64_imm8,
    }
    SCALAR.with(Immediate::Byte).commutative() => {
        Rangess = EVEX_Vrangess_xmm_k1z_xmm_xmmm32_imm8_sae,
        Rangesd = EVEX_Vrangesd_xmm_k1z_xmm_xmmm64_imm8_sae,
    }
    // Each has its addend first, then second, then third.
    Form::of(Full, &[Full, Full, Full]).reading(2).tied().swapping(Swap::Addend).lasting(4) => {
        Fmaddps = VEX_Vfmadd231ps_xmm_xmm_xmmm128 | EVEX_Vfmadd231ps_xmm_k1z_xmm_xmmm128b32,
        Fmadd132ps = VEX_Vfmadd132ps_xmm_xmm_xmmm128 | EVEX_Vfmadd132ps_xmm_k1z_xmm_xmmm128b32,
        Fmadd213ps = VEX_Vfmadd213ps_xmm_xmm_xmmm128 | EVEX_Vfmadd213ps_xmm_k1z_xmm_xmmm128b32,
        Fmaddpd = VEX_Vfmadd231pd_xmm_xmm_xmmm128 | EVEX_Vfmadd231pd_xmm_k1z_xmm_xmmm128b64,
        Fmadd132pd = VEX_Vfmadd132pd_xmm_xmm_xmmm128 | EVEX_Vfmadd132pd_xmm_k1z_xmm_xmmm128b64,
        Fmadd213pd = VEX_Vfmadd213pd_xmm_xmm_xmmm128 | EVEX_Vfmadd213pd_xmm_k1z_xmm_xmmm128b64,
        Fmsubps = VEX_Vfmsub231ps_xmm_xmm_xmmm128 | EVEX_Vfmsub231ps_xmm_k1z_xmm_xmmm128b32,
        Fmsub132ps = VEX_Vfmsub132ps_xmm_xmm_xmmm128 | EVEX_Vfmsub132ps_xmm_k1z_xmm_xmmm128b32,
        Fmsub213ps = VEX_Vfmsub213ps_xmm_xmm_xmmm128 | EVEX_Vfmsub213ps_xmm_k1z_xmm_xmmm128b32,
        Fmsubpd = VEX_Vfmsub231pd_xmm_xmm_xmmm128 | EVEX_Vfmsub231pd_xmm_k1z_xmm_xmmm128b64,
        Fmsub132pd = VEX_Vfmsub132pd_xmm_xmm_xmmm128 | EVEX_Vfmsub132pd_xmm_k1z_xmm_xmmm128b64,
        Fmsub213pd = VEX_Vfmsub213pd_xmm_xmm_xmmm128 | EVEX_Vfmsub213pd_xmm_k1z_xmm_xmmm128b64,
        Fnmaddps = VEX_Vfnmadd231ps_xmm_xmm_xmmm128 | EVEX_Vfnmadd231ps_xmm_k1z_xmm_xmmm128b32,
        Fnmadd132ps = VEX_Vfnmadd132ps_xmm_xmm_xmmm128 | EVEX_Vfnmadd132ps_xmm_k1z_xmm_xmmm128b32,
        Fnmadd213ps = VEX_Vfnmadd213ps_xmm_xmm_xmmm128 | EVEX_Vfnmadd213ps_xmm_k1z_xmm_xmmm128b32,
        Fnmaddpd = VEX_Vfnmadd231pd_xmm_xmm_xmmm128 | EVEX_Vfnmadd231pd_xmm_k1z_xmm_xmmm128b64,
        Fnmadd132pd = VEX_Vfnmadd132pd_xmm_xmm_xmmm128 | EVEX_Vfnmadd132pd_xmm_k1z_xmm_xmmm128b64,
        Fnmadd213pd = VEX_Vfnmadd213pd_xmm_xmm_xmmm128 | EVEX_Vfnmadd213pd_xmm_k1z_xmm_xmmm128b64,
    }
    Form::of(Xmm, &[Xmm, Xmm, Xmm]).reading(2).tied().swapping(Swap::Addend).lasting(4) => {
        Fmaddss = VEX_Vfmadd231ss_xmm_xmm_xmmm32 | EVEX_Vfmadd231ss_xmm_k1z_xmm_xmmm32_er,
        Fmadd132ss = VEX_Vfmadd132ss_xmm_xmm_xmmm32 | EVEX_Vfmadd132ss_xmm_k1z_xmm_xmmm32_er,
        Fmadd213ss = VEX_Vfmadd213ss_xmm_xmm_xmmm32 | EVEX_Vfmadd213ss_xmm_k1z_xmm_xmmm32_er,
        Fmaddsd = VEX_Vfmadd231sd_xmm_xmm_xmmm64 | EVEX_Vfmadd231sd_xmm_k1z_xmm_xmmm64_er,
        Fmadd132sd = VEX_Vfmadd132sd_xmm_xmm_xmmm64 | EVEX_Vfmadd132sd_xmm_k1z_xmm_xmmm64_er,
        Fmadd213sd = VEX_Vfmadd213sd_xmm_xmm_xmmm64 | EVEX_Vfmadd213sd_xmm_k1z_xmm_xmmm64_er,
        Fmsubss = VEX_Vfmsub231ss_xmm_xmm_xmmm32 | EVEX_Vfmsub231ss_xmm_k1z_xmm_xmmm32_er,
        Fmsub132ss = VEX_Vfmsub132ss_xmm_xmm_xmmm32 | EVEX_Vfmsub132ss_xmm_k1z_xmm_xmmm32_er,
        Fmsub213ss = VEX_Vfmsub213ss_xmm_xmm_xmmm32 | EVEX_Vfmsub213ss_xmm_k1z_xmm_xmmm32_er,
        Fmsubsd = VEX_Vfmsub231sd_xmm_xmm_xmmm64 | EVEX_Vfmsub231sd_xmm_k1z_xmm_xmmm64_er,
        Fmsub132sd = VEX_Vfmsub132sd_xmm_xmm_xmmm64 | EVEX_Vfmsub132sd_xmm_k1z_xmm_xmmm64_er,
        Fmsub213sd = VEX_Vfmsub213sd_xmm_xmm_xmmm64 | EVEX_Vfmsub213sd_xmm_k1z_xmm_xmmm64_er,
        Fnmaddss = VEX_Vfnmadd231ss_xmm_xmm_xmmm32 | EVEX_Vfnmadd231ss_xmm_k1z_xmm_xmmm32_er,
        Fnmadd132ss = VEX_Vfnmadd132ss_xmm_xmm_xmmm32 | EVEX_Vfnmadd132ss_xmm_k1z_xmm_xmmm32_er,
        Fnmadd213ss = VEX_Vfnmadd213ss_xmm_xmm_xmmm32 | EVEX_Vfnmadd213ss_xmm_k1z_xmm_xmmm32_er,
        Fnmaddsd = VEX_Vfnmadd231sd_xmm_xmm_xmmm64 | EVEX_Vfnmadd231sd_xmm_k1z_xmm_xmmm64_er,
        Fnmadd132sd = VEX_Vfnmadd132sd_xmm_xmm_xmmm64 | EVEX_Vfnmadd132sd_xmm_k1z_xmm_xmmm64_er,
        Fnmadd213sd = VEX_Vfnmadd213sd_xmm_xmm_xmmm64 | EVEX_Vfnmadd213sd_xmm_k1z_xmm_xmmm64_er,
    }

    // Integers and bits
    BINARY.commutative() => {
        Paddb = VEX_Vpaddb_xmm_xmm_xmmm128 | EVEX_Vpaddb_xmm_k1z_xmm_xmmm128,
        Paddw = VEX_Vpaddw_xmm_xmm_xmmm128 | EVEX_Vpaddw_xmm_k1z_xmm_xmmm128,
        Paddd = VEX_Vpaddd_xmm_xmm_xmmm128 | EVEX_Vpaddd_xmm_k1z_xmm_xmmm128b32,
        Paddq = VEX_Vpaddq_xmm_xmm_xmmm128 | EVEX_Vpaddq_xmm_k1z_xmm_xmmm128b64,
        Pminsb = VEX_Vpminsb_xmm_xmm_xmmm128 | EVEX_Vpminsb_xmm_k1z_xmm_xmmm128,
        Pminsw = VEX_Vpminsw_xmm_xmm_xmmm128 | EVEX_Vpminsw_xmm_k1z_xmm_xmmm128,
        Pminsd = VEX_Vpminsd_xmm_xmm_xmmm128 | EVEX_Vpminsd_xmm_k1z_xmm_xmmm128b32,
        Pminsq = EVEX_Vpminsq_xmm_k1z_xmm_xmmm128b64,
        Pminub = VEX_Vpminub_xmm_xmm_xmmm128 | EVEX_Vpminub_xmm_k1z_xmm_xmmm128,
        Pminuw = VEX_Vpminuw_xmm_xmm_xmmm128 | EVEX_Vpminuw_xmm_k1z_xmm_xmmm128,
        Pminud = VEX_Vpminud_xmm_xmm_xmmm128 | EVEX_Vpminud_xmm_k1z_xmm_xmmm128b32,
        Pminuq = EVEX_Vpminuq_xmm_k1z_xmm_xmmm128b64,
        Pmaxsb = VEX_Vpmaxsb_xmm_xmm_xmmm128 | EVEX_Vpmaxsb_xmm_k1z_xmm_xmmm128,
        Pmaxsw = VEX_Vpmaxsw_xmm_xmm_xmmm128 | EVEX_Vpmaxsw_xmm_k1z_xmm_xmmm128,
        Pmaxsd = VEX_Vpmaxsd_xmm_xmm_xmmm128 | EVEX_Vpmaxsd_xmm_k1z_xmm_xmmm128b32,
        Pmaxsq = EVEX_Vpmaxsq_xmm_k1z_xmm_xmmm128b64,
        Pmaxub = VEX_Vpmaxub_xmm_xmm_xmmm128 | EVEX_Vpmaxub_xmm_k1z_xmm_xmmm128,
        Pmaxuw = VEX_Vpmaxuw_xmm_xmm_xmmm128 | EVEX_Vpmaxuw_xmm_k1z_xmm_xmmm128,
        Pmaxud = VEX_Vpmaxud_xmm_xmm_xmmm128 | EVEX_Vpmaxud_xmm_k1z_xmm_xmmm128b32,
        Pmaxuq = EVEX_Vpmaxuq_xmm_k1z_xmm_xmmm128b64,
    }
    BINARY.commutative().lasting(4) => {
        Pmullw = VEX_Vpmullw_xmm_xmm_xmmm128 | EVEX_Vpmullw_xmm_k1z_xmm_xmmm128,
        Pmulhw = VEX_Vpmulhw_xmm_xmm_xmmm128 | EVEX_Vpmulhw_xmm_k1z_xmm_xmmm128,
        Pmulhuw = VEX_Vpmulhuw_xmm_xmm_xmmm128 | EVEX_Vpmulhuw_xmm_k1z_xmm_xmmm128,
        Pmulld = VEX_Vpmulld_xmm_xmm_xmmm128 | EVEX_Vpmulld_xmm_k1z_xmm_xmmm128b32,
        Pmullq = EVEX_Vpmullq_xmm_k1z_xmm_xmmm128b64,
        Pmuldq = VEX_Vpmuldq_xmm_xmm_xmmm128 | EVEX_Vpmuldq_xmm_k1z_xmm_xmmm128b64,
        Pmuludq = VEX_Vpmuludq_xmm_xmm_xmmm128 | EVEX_Vpmuludq_xmm_k1z_xmm_xmmm128b64,
    }
    BINARY.commutative() => {
        Andps = VEX_Vandps_xmm_xmm_xmmm128 | EVEX_Vandps_xmm_k1z_xmm_xmmm128b32,
        Orps = VEX_Vorps_xmm_xmm_xmmm128 | EVEX_Vorps_xmm_k1z_xmm_xmmm128b32,
        Xorps = VEX_Vxorps_xmm_xmm_xmmm128 | EVEX_Vxorps_xmm_k1z_xmm_xmmm128b32,
        Pand = VEX_Vpand_xmm_xmm_xmmm128 | EVEX_Vpandd_xmm_k1z_xmm_xmmm128b32,
        Por = VEX_Vpor_xmm_xmm_xmmm128 | EVEX_Vpord_xmm_k1z_xmm_xmmm128b32,
        Pxor = VEX_Vpxor_xmm_xmm_xmmm128 | EVEX_Vpxord_xmm_k1z_xmm_xmmm128b32,
    }
    BINARY => {
        Psubb = VEX_Vpsubb_xmm_xmm_xmmm128 | EVEX_Vpsubb_xmm_k1z_xmm_xmmm128,
        Psubw = VEX_Vpsubw_xmm_xmm_xmmm128 | EVEX_Vpsubw_xmm_k1z_xmm_xmmm128,
        Psubd = VEX_Vpsubd_xmm_xmm_xmmm128 | EVEX_Vpsubd_xmm_k1z_xmm_xmmm128b32,
        Psubq = VEX_Vpsubq_xmm_xmm_xmmm128 | EVEX_Vpsubq_xmm_k1z_xmm_xmmm128b64,
        Psadbw = VEX_Vpsadbw_xmm_xmm_xmmm128 | EVEX_Vpsadbw_xmm_xmm_xmmm128,
        Andnps = VEX_Vandnps_xmm_xmm_xmmm128 | EVEX_Vandnps_xmm_k1z_xmm_xmmm128b32,
        Psllvw = EVEX_Vpsllvw_xmm_k1z_xmm_xmmm128,
        Psllvd = VEX_Vpsllvd_xmm_xmm_xmmm128 | EVEX_Vpsllvd_xmm_k1z_xmm_xmmm128b32,
        Psllvq = VEX_Vpsllvq_xmm_xmm_xmmm128 | EVEX_Vpsllvq_xmm_k1z_xmm_xmmm128b64,
        Psrlvw = EVEX_Vpsrlvw_xmm_k1z_xmm_xmmm128,
        Psrlvd = VEX_Vpsrlvd_xmm_xmm_xmmm128 | EVEX_Vpsrlvd_xmm_k1z_xmm_xmmm128b32,
        Psrlvq = VEX_Vpsrlvq_xmm_xmm_xmmm128 | EVEX_Vpsrlvq_xmm_k1z_xmm_xmmm128b64,
        Psravw = EVEX_Vpsravw_xmm_k1z_xmm_xmmm128,
        Psravd = VEX_Vpsravd_xmm_xmm_xmmm128 | EVEX_Vpsravd_xmm_k1z_xmm_xmmm128b32,
        Psravq = EVEX_Vpsravq_xmm_k1z_xmm_xmmm128b64,
    }
    BINARY.lasting(4) => {
        Pmaddubsw = VEX_Vpmaddubsw_xmm_xmm_xmmm128 | EVEX_Vpmaddubsw_xmm_k1z_xmm_xmmm128,
        Pmaddwd = VEX_Vpmaddwd_xmm_xmm_xmmm128 | EVEX_Vpmaddwd_xmm_k1z_xmm_xmmm128,
    }
    UNARY => {
        Pabsb = VEX_Vpabsb_xmm_xmmm128 | EVEX_Vpabsb_xmm_k1z_xmmm128,
        Pabsw = VEX_Vpabsw_xmm_xmmm128 | EVEX_Vpabsw_xmm_k1z_xmmm128,
        Pabsd = VEX_Vpabsd_xmm_xmmm128 | EVEX_Vpabsd_xmm_k1z_xmmm128b32,
        Pabsq = EVEX_Vpabsq_xmm_k1z_xmmm128b64,
        Plzcntd = EVEX_Vplzcntd_xmm_k1z_xmmm128b32,
        Plzcntq = EVEX_Vplzcntq_xmm_k1z_xmmm128b64,
    }
    Form::of(Full, &[Full]).with(Immediate::Byte) => {
        Psllw = VEX_Vpsllw_xmm_xmm_imm8 | EVEX_Vpsllw_xmm_k1z_xmmm128_imm8,
        Pslld = VEX_Vpslld_xmm_xmm_imm8 | EVEX_Vpslld_xmm_k1z_xmmm128b32_imm8,
        Psllq = VEX_Vpsllq_xmm_xmm_imm8 | EVEX_Vpsllq_xmm_k1z_xmmm128b64_imm8,
        Psrlw = VEX_Vpsrlw_xmm_xmm_imm8 | EVEX_Vpsrlw_xmm_k1z_xmmm128_imm8,
        Psrld = VEX_Vpsrld_xmm_xmm_imm8 | EVEX_Vpsrld_xmm_k1z_xmmm128b32_imm8,
        Psrlq = VEX_Vpsrlq_xmm_xmm_imm8 | EVEX_Vpsrlq_xmm_k1z_xmmm128b64_imm8,
        Psraw = VEX_Vpsraw_xmm_xmm_imm8 | EVEX_Vpsraw_xmm_k1z_xmmm128_imm8,
        Psrad = VEX_Vpsrad_xmm_xmm_imm8 | EVEX_Vpsrad_xmm_k1z_xmmm128b32_imm8,
        Psraq = EVEX_Vpsraq_xmm_k1z_xmmm128b64_imm8,
        Prold = EVEX_Vprold_xmm_k1z_xmmm128b32_imm8,
        Prolq = EVEX_Vprolq_xmm_k1z_xmmm128b64_imm8,
    }
    Form::of(Full, &[Full, Full, Full]).reading(2).tied().with(Immediate::Byte).swapping(Swap::Table) => {
        Pternlogd = EVEX_Vpternlogd_xmm_k1z_xmm_xmmm128b32_imm8,
    }

    // Masks in vector registers
    BINARY.commutative() => {
        Pcmpeqb = VEX_Vpcmpeqb_xmm_xmm_xmmm128,
        Pcmpeqw = VEX_Vpcmpeqw_xmm_xmm_xmmm128,
        Pcmpeqd = VEX_Vpcmpeqd_xmm_xmm_xmmm128,
        Pcmpeqq = VEX_Vpcmpeqq_xmm_xmm_xmmm128,
    }
    BINARY => {
        Pcmpgtb = VEX_Vpcmpgtb_xmm_xmm_xmmm128,
        Pcmpgtw = VEX_Vpcmpgtw_xmm_xmm_xmmm128,
        Pcmpgtd = VEX_Vpcmpgtd_xmm_xmm_xmmm128,
        Pcmpgtq = VEX_Vpcmpgtq_xmm_xmm_xmmm128,
    }
    BINARY.with(Immediate::Byte) => {
        Cmpps = VEX_Vcmpps_xmm_xmm_xmmm128_imm8,
        Cmppd = VEX_Vcmppd_xmm_xmm_xmmm128_imm8,
        Blendps = VEX_Vblendps_xmm_xmm_xmmm128_imm8,
    }
    SCALAR.with(Immediate::Byte) => {
        Cmpss = VEX_Vcmpss_xmm_xmm_xmmm32_imm8,
        Cmpsd = VEX_Vcmpsd_xmm_xmm_xmmm64_imm8,
    }
    Form::of(Full, &[Full, Full, Full]).reading(1) => {
        Blendvps = VEX_Vblendvps_xmm_xmm_xmmm128_xmm,
        Blendvpd = VEX_Vblendvpd_xmm_xmm_xmmm128_xmm,
        Pblendvb = VEX_Vpblendvb_xmm_xmm_xmmm128_xmm,
    }
    Form::of(R32, &[Full]).spaced() => {
        Movmskps = VEX_Vmovmskps_r32_xmm,
        Movmskpd = VEX_Vmovmskpd_r32_xmm,
    }

    // Masks in their own registers
    Form::of(Mask, &[Full, Full]).reading(1).with(Immediate::Byte) => {
        Kcmpps = EVEX_Vcmpps_kr_k1_xmm_xmmm128b32_imm8,
        Kcmppd = EVEX_Vcmppd_kr_k1_xmm_xmmm128b64_imm8,
        Kpcmpb = EVEX_Vpcmpb_kr_k1_xmm_xmmm128_imm8,
        Kpcmpw = EVEX_Vpcmpw_kr_k1_xmm_xmmm128_imm8,
        Kpcmpd = EVEX_Vpcmpd_kr_k1_xmm_xmmm128b32_imm8,
        Kpcmpq = EVEX_Vpcmpq_kr_k1_xmm_xmmm128b64_imm8,
        Kpcmpub = EVEX_Vpcmpub_kr_k1_xmm_xmmm128_imm8,
        Kpcmpuw = EVEX_Vpcmpuw_kr_k1_xmm_xmmm128_imm8,
        Kpcmpud = EVEX_Vpcmpud_kr_k1_xmm_xmmm128b32_imm8,
        Kpcmpuq = EVEX_Vpcmpuq_kr_k1_xmm_xmmm128b64_imm8,
    }
    Form::of(Mask, &[Xmm, Xmm]).reading(1).with(Immediate::Byte) => {
        Kcmpss = EVEX_Vcmpss_kr_k1_xmm_xmmm32_imm8_sae,
        Kcmpsd = EVEX_Vcmpsd_kr_k1_xmm_xmmm64_imm8_sae,
    }
    BINARY => {
        Pblendmb = EVEX_Vpblendmb_xmm_k1z_xmm_xmmm128,
        Pblendmw = EVEX_Vpblendmw_xmm_k1z_xmm_xmmm128,
        Blendmps = EVEX_Vblendmps_xmm_k1z_xmm_xmmm128b32,
        Blendmpd = EVEX_Vblendmpd_xmm_k1z_xmm_xmmm128b64,
    }
    UNARY.zeroing() => {
        Keep8 = EVEX_Vmovdqu8_xmm_k1z_xmmm128,
        Keep16 = EVEX_Vmovdqu16_xmm_k1z_xmmm128,
        Keep32 = EVEX_Vmovdqu32_xmm_k1z_xmmm128,
        Keep64 = EVEX_Vmovdqu64_xmm_k1z_xmmm128,
    }
    Form::store(&[Full]) => {
        StoreMasked8 = EVEX_Vmovdqu8_xmmm128_k1z_xmm,
        StoreMasked16 = EVEX_Vmovdqu16_xmmm128_k1z_xmm,
        StoreMasked32 = EVEX_Vmovdqu32_xmmm128_k1z_xmm,
        StoreMasked64 = EVEX_Vmovdqu64_xmmm128_k1z_xmm,
    }
    Form::of(Mask, &[Mask, Mask]) => {
        Kand = VEX_Kandw_kr_kr_kr,
        Kor = VEX_Korw_kr_kr_kr,
        Kxor = VEX_Kxorw_kr_kr_kr,
        Kxnor = VEX_Kxnorw_kr_kr_kr,
        Kandn = VEX_Kandnw_kr_kr_kr,
        Kunpck = VEX_Kunpckbw_kr_kr_kr,
    }
    Form::of(Mask, &[Mask]).with(Immediate::Byte) => { Kshiftr = VEX_Kshiftrw_kr_kr_imm8, }
    Form::of(Mask, &[Mask]).copying() => { Kmov = VEX_Kmovw_kr_km16, }
    Form::store(&[Mask]) => { Kstore = VEX_Kmovw_m16_kr, }
    Form::of(Mask, &[R32]) => { KmovIn = VEX_Kmovw_kr_r32, }
    Form::of(R32, &[Mask]) => { KmovOut = VEX_Kmovw_r32_kr, }

    // Conversions
    UNARY.lasting(4) => {
        Cvtdq2ps = VEX_Vcvtdq2ps_xmm_xmmm128 | EVEX_Vcvtdq2ps_xmm_k1z_xmmm128b32,
        Cvtudq2ps = EVEX_Vcvtudq2ps_xmm_k1z_xmmm128b32,
        Cvtqq2pd = EVEX_Vcvtqq2pd_xmm_k1z_xmmm128b64,
        Cvtuqq2pd = EVEX_Vcvtuqq2pd_xmm_k1z_xmmm128b64,
        Cvttps2dq = VEX_Vcvttps2dq_xmm_xmmm128 | EVEX_Vcvttps2dq_xmm_k1z_xmmm128b32,
        Cvttps2udq = EVEX_Vcvttps2udq_xmm_k1z_xmmm128b32,
        Cvttpd2qq = EVEX_Vcvttpd2qq_xmm_k1z_xmmm128b64,
        Cvttpd2uqq = EVEX_Vcvttpd2uqq_xmm_k1z_xmmm128b64,
    }
    Form::of(Full, &[Half]).reading(0) => {
        Pmovsxbw = VEX_Vpmovsxbw_xmm_xmmm64 | EVEX_Vpmovsxbw_xmm_k1z_xmmm64,
        Pmovsxwd = VEX_Vpmovsxwd_xmm_xmmm64 | EVEX_Vpmovsxwd_xmm_k1z_xmmm64,
        Pmovsxdq = VEX_Vpmovsxdq_xmm_xmmm64 | EVEX_Vpmovsxdq_xmm_k1z_xmmm64,
        Pmovzxbw = VEX_Vpmovzxbw_xmm_xmmm64 | EVEX_Vpmovzxbw_xmm_k1z_xmmm64,
        Pmovzxwd = VEX_Vpmovzxwd_xmm_xmmm64 | EVEX_Vpmovzxwd_xmm_k1z_xmmm64,
        Pmovzxdq = VEX_Vpmovzxdq_xmm_xmmm64 | EVEX_Vpmovzxdq_xmm_k1z_xmmm64,
    }
    Form::of(Full, &[Half]).reading(0).lasting(4) => {
        Cvtdq2pd = VEX_Vcvtdq2pd_xmm_xmmm64 | EVEX_Vcvtdq2pd_xmm_k1z_xmmm64b32,
        Cvtudq2pd = EVEX_Vcvtudq2pd_xmm_k1z_xmmm64b32,
        Cvttps2qq = EVEX_Vcvttps2qq_xmm_k1z_xmmm64b32,
        Cvttps2uqq = EVEX_Vcvttps2uqq_xmm_k1z_xmmm64b32,
        Cvtps2pd = VEX_Vcvtps2pd_xmm_xmmm64 | EVEX_Vcvtps2pd_xmm_k1z_xmmm64b32,
        Cvtph2ps = VEX_Vcvtph2ps_xmm_xmmm64 | EVEX_Vcvtph2ps_xmm_k1z_xmmm64,
    }
    Form::of(Full, &[Quarter]).reading(0) => {
        Pmovsxbd = VEX_Vpmovsxbd_xmm_xmmm32 | EVEX_Vpmovsxbd_xmm_k1z_xmmm32,
        Pmovsxwq = VEX_Vpmovsxwq_xmm_xmmm32 | EVEX_Vpmovsxwq_xmm_k1z_xmmm32,
        Pmovzxbd = VEX_Vpmovzxbd_xmm_xmmm32 | EVEX_Vpmovzxbd_xmm_k1z_xmmm32,
        Pmovzxwq = VEX_Vpmovzxwq_xmm_xmmm32 | EVEX_Vpmovzxwq_xmm_k1z_xmmm32,
    }
    Form::of(Full, &[Xmm]).reading(0) => {
        Pmovsxbq = VEX_Vpmovsxbq_xmm_xmmm16 | EVEX_Vpmovsxbq_xmm_k1z_xmmm16,
        Pmovzxbq = VEX_Vpmovzxbq_xmm_xmmm16 | EVEX_Vpmovzxbq_xmm_k1z_xmmm16,
    }
    Form::of(Half, &[Full]).reading(0).lasting(4) => {
        Cvtqq2ps = EVEX_Vcvtqq2ps_xmm_k1z_xmmm128b64,
        Cvtuqq2ps = EVEX_Vcvtuqq2ps_xmm_k1z_xmmm128b64,
        Cvttpd2dq = VEX_Vcvttpd2dq_xmm_xmmm128 | EVEX_Vcvttpd2dq_xmm_k1z_xmmm128b64,
        Cvttpd2udq = EVEX_Vcvttpd2udq_xmm_k1z_xmmm128b64,
        Cvtpd2ps = VEX_Vcvtpd2ps_xmm_xmmm128 | EVEX_Vcvtpd2ps_xmm_k1z_xmmm128b64,
    }
    Form::of(Half, &[Full]).with(Immediate::Byte).lasting(4) => {
        Cvtps2ph = VEX_Vcvtps2ph_xmmm64_xmm_imm8 | EVEX_Vcvtps2ph_xmmm64_k1z_xmm_imm8,
    }
    Form::of(Half, &[Full]) => {
        Pmovwb = EVEX_Vpmovwb_xmmm64_k1z_xmm,
        Pmovdw = EVEX_Vpmovdw_xmmm64_k1z_xmm,
        Pmovqd = EVEX_Vpmovqd_xmmm64_k1z_xmm,
    }
    Form::of(Xmm, &[Full]) => {
        Pmovdb = EVEX_Vpmovdb_xmmm32_k1z_xmm,
        Pmovqw = EVEX_Vpmovqw_xmmm32_k1z_xmm,
        Pmovqb = EVEX_Vpmovqb_xmmm16_k1z_xmm,
    }
    SCALAR.lasting(4) => {
        Cvtss2sd = VEX_Vcvtss2sd_xmm_xmm_xmmm32 | EVEX_Vcvtss2sd_xmm_k1z_xmm_xmmm32_sae,
        Cvtsd2ss = VEX_Vcvtsd2ss_xmm_xmm_xmmm64 | EVEX_Vcvtsd2ss_xmm_k1z_xmm_xmmm64_er,
    }
    Form::of(Xmm, &[Xmm, Word]).reading(1).lasting(4) => {
        Cvtsi2ss = VEX_Vcvtsi2ss_xmm_xmm_rm32 | EVEX_Vcvtsi2ss_xmm_xmm_rm32_er,
        Cvtsi2sd = VEX_Vcvtsi2sd_xmm_xmm_rm32 | EVEX_Vcvtsi2sd_xmm_xmm_rm32_er,
        Cvtusi2ss = EVEX_Vcvtusi2ss_xmm_xmm_rm32_er,
        Cvtusi2sd = EVEX_Vcvtusi2sd_xmm_xmm_rm32_er,
    }
    Form::of(Word, &[Xmm]).reading(0).lasting(4) => {
        Cvttss2si = VEX_Vcvttss2si_r32_xmmm32 | EVEX_Vcvttss2si_r32_xmmm32_sae,
        Cvttsd2si = VEX_Vcvttsd2si_r32_xmmm64 | EVEX_Vcvttsd2si_r32_xmmm64_sae,
        Cvttss2usi = EVEX_Vcvttss2usi_r32_xmmm32_sae,
        Cvttsd2usi = EVEX_Vcvttsd2usi_r32_xmmm64_sae,
    }

    // Moves
    Form::of(Full, &[Full]).copying() => {
        Movups = VEX_Vmovups_xmm_xmmm128 | EVEX_Vmovups_xmm_k1z_xmmm128,
    }
    Form::store(&[Full]) => {
        StoreVector = VEX_Vmovups_xmmm128_xmm | EVEX_Vmovups_xmmm128_k1z_xmm,
    }
    Form::of(Xmm, &[Word]).copying() => { MovdIn = VEX_Vmovd_xmm_rm32 | EVEX_Vmovd_xmm_rm32, }
    Form::of(Word, &[Xmm]) => { MovdOut = VEX_Vmovd_rm32_xmm | EVEX_Vmovd_rm32_xmm, }
    Form::store(&[Xmm]) => {
        StoreLow32 = VEX_Vmovd_rm32_xmm | EVEX_Vmovd_rm32_xmm,
        StoreLow64 = VEX_Vmovq_xmmm64_xmm | EVEX_Vmovq_xmmm64_xmm,
    }
    Form::store(&[Xmm]).with(Immediate::Byte) => {
        StoreLane8 = VEX_Vpextrb_r32m8_xmm_imm8 | EVEX_Vpextrb_r32m8_xmm_imm8,
        StoreLane16 = VEX_Vpextrw_r32m16_xmm_imm8 | EVEX_Vpextrw_r32m16_xmm_imm8,
        StoreLane32 = VEX_Vpextrd_rm32_xmm_imm8 | EVEX_Vpextrd_rm32_xmm_imm8,
    }
    Form::of(Full, &[Xmm]).copying() => {
        Pbroadcastb = VEX_Vpbroadcastb_xmm_xmmm8 | EVEX_Vpbroadcastb_xmm_k1z_xmmm8,
        Pbroadcastw = VEX_Vpbroadcastw_xmm_xmmm16 | EVEX_Vpbroadcastw_xmm_k1z_xmmm16,
        Pbroadcastd = VEX_Vpbroadcastd_xmm_xmmm32 | EVEX_Vpbroadcastd_xmm_k1z_xmmm32,
        Pbroadcastq = VEX_Vpbroadcastq_xmm_xmmm64 | EVEX_Vpbroadcastq_xmm_k1z_xmmm64,
    }
    Form::of(Xmm, &[Xmm, R32]).reading(1).with(Immediate::Byte) => {
        Pinsrb = VEX_Vpinsrb_xmm_xmm_r32m8_imm8 | EVEX_Vpinsrb_xmm_xmm_r32m8_imm8,
        Pinsrw = VEX_Vpinsrw_xmm_xmm_r32m16_imm8 | EVEX_Vpinsrw_xmm_xmm_r32m16_imm8,
        Pinsrd = VEX_Vpinsrd_xmm_xmm_rm32_imm8 | EVEX_Vpinsrd_xmm_xmm_rm32_imm8,
    }
    Form::of(Xmm, &[Xmm, R64]).reading(1).with(Immediate::Byte) => {
        Pinsrq = VEX_Vpinsrq_xmm_xmm_rm64_imm8 | EVEX_Vpinsrq_xmm_xmm_rm64_imm8,
    }
    SCALAR.with(Immediate::Byte) => {
        Insertps = VEX_Vinsertps_xmm_xmm_xmmm32_imm8 | EVEX_Vinsertps_xmm_xmm_xmmm32_imm8,
    }
    Form::of(R32, &[Xmm]).with(Immediate::Byte) => {
        Pextrb = VEX_Vpextrb_r32m8_xmm_imm8 | EVEX_Vpextrb_r32m8_xmm_imm8,
        Pextrw = VEX_Vpextrw_r32_xmm_imm8 | EVEX_Vpextrw_r32_xmm_imm8,
        Pextrd = VEX_Vpextrd_rm32_xmm_imm8 | EVEX_Vpextrd_rm32_xmm_imm8,
    }
    Form::of(R64, &[Xmm]).with(Immediate::Byte) => {
        Pextrq = VEX_Vpextrq_rm64_xmm_imm8 | EVEX_Vpextrq_rm64_xmm_imm8,
    }
    Form::of(Full, &[Full]).tied().scattered(Full).lasting(12) => {
        Pgatherdd = EVEX_Vpgatherdd_xmm_k1_vm32x,
        Pgatherqq = EVEX_Vpgatherqq_xmm_k1_vm64x,
    }
    Form::store(&[Full]).scattered(Full) => {
        Pscatterdd = EVEX_Vpscatterdd_vm32x_k1_xmm,
        Pscatterqq = EVEX_Vpscatterqq_vm64x_k1_xmm,
    }
    Form::of(Full, &[Full]).tied().scattered(Half).lasting(12) => {
        Pgatherdq = EVEX_Vpgatherdq_xmm_k1_vm32x,
    }
    Form::store(&[Full]).scattered(Half) => { Pscatterdq = EVEX_Vpscatterdq_vm32x_k1_xmm, }
    Form::of(Half, &[Half]).tied().scattered(Full).lasting(12) => {
        Pgatherqd = EVEX_Vpgatherqd_xmm_k1_vm64x,
    }
    Form::store(&[Half]).scattered(Full) => { Pscatterqd = EVEX_Vpscatterqd_vm64x_k1_xmm, }

    // Shuffles
    BINARY => {
        Pshufb = VEX_Vpshufb_xmm_xmm_xmmm128 | EVEX_Vpshufb_xmm_k1z_xmm_xmmm128,
        Punpcklbw = VEX_Vpunpcklbw_xmm_xmm_xmmm128 | EVEX_Vpunpcklbw_xmm_k1z_xmm_xmmm128,
        Punpckhbw = VEX_Vpunpckhbw_xmm_xmm_xmmm128 | EVEX_Vpunpckhbw_xmm_k1z_xmm_xmmm128,
        Punpcklwd = VEX_Vpunpcklwd_xmm_xmm_xmmm128 | EVEX_Vpunpcklwd_xmm_k1z_xmm_xmmm128,
        Punpckhwd = VEX_Vpunpckhwd_xmm_xmm_xmmm128 | EVEX_Vpunpckhwd_xmm_k1z_xmm_xmmm128,
        Unpcklps = VEX_Vunpcklps_xmm_xmm_xmmm128 | EVEX_Vunpcklps_xmm_k1z_xmm_xmmm128b32,
        Unpckhps = VEX_Vunpckhps_xmm_xmm_xmmm128 | EVEX_Vunpckhps_xmm_k1z_xmm_xmmm128b32,
        Unpcklpd = VEX_Vunpcklpd_xmm_xmm_xmmm128 | EVEX_Vunpcklpd_xmm_k1z_xmm_xmmm128b64,
        Unpckhpd = VEX_Vunpckhpd_xmm_xmm_xmmm128 | EVEX_Vunpckhpd_xmm_k1z_xmm_xmmm128b64,
    }
    BINARY.lasting(4) => {
        Permw = EVEX_Vpermw_xmm_k1z_xmm_xmmm128,
    }
    UNARY.with(Immediate::Byte) => {
        Permilps = VEX_Vpermilps_xmm_xmmm128_imm8 | EVEX_Vpermilps_xmm_k1z_xmmm128b32_imm8,
    }
    BINARY.with(Immediate::Byte) => {
        Shufps = VEX_Vshufps_xmm_xmm_xmmm128_imm8 | EVEX_Vshufps_xmm_k1z_xmm_xmmm128b32_imm8,
    }
    BINARY.at_least(1).lasting(4) => {
        Permps = VEX_Vpermps_ymm_ymm_ymmm256 | EVEX_Vpermps_ymm_k1z_ymm_ymmm256b32,
    }
    UNARY.with(Immediate::Byte).at_least(1).lasting(4) => {
        Permpd = VEX_Vpermpd_ymm_ymmm256_imm8 | EVEX_Vpermpd_ymm_k1z_ymmm256b64_imm8,
    }
    BINARY.with(Immediate::Byte).at_least(1) => {
        Perm2f128 = VEX_Vperm2f128_ymm_ymm_ymmm256_imm8,
        Shuff64x2 = EVEX_Vshuff64x2_ymm_k1z_ymm_ymmm256b64_imm8,
    }
    Form::of(Full, &[Full, Full, Full]).reading(2).tied().lasting(4) => {
        Permt2w = EVEX_Vpermt2w_xmm_k1z_xmm_xmmm128,
        Permt2ps = EVEX_Vpermt2ps_xmm_k1z_xmm_xmmm128b32,
    }
    Form::of(Xmm, &[Full]).at_least(1).with(Immediate::Byte) => {
        Extract128 = VEX_Vextractf128_xmmm128_ymm_imm8 | EVEX_Vextractf32x4_xmmm128_k1z_ymm_imm8,
    }
    Form::of(Half, &[Full]).at_least(2).with(Immediate::Byte) => {
        Extract256 = EVEX_Vextractf64x4_ymmm256_k1z_zmm_imm8,
    }
    Form::of(Full, &[Full, Xmm]).reading(1).at_least(1).with(Immediate::Byte) => {
        Insert128 = VEX_Vinsertf128_ymm_ymm_xmmm128_imm8 | EVEX_Vinsertf32x4_ymm_k1z_ymm_xmmm128_imm8,
    }
    Form::of(Full, &[Full, Half]).reading(1).at_least(2).with(Immediate::Byte) => {
        Insert256 = EVEX_Vinsertf64x4_zmm_k1z_zmm_ymmm256_imm8,
    }
}
