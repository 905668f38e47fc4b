<?xml version="1.0" ?>
<System openmmVersion="8.6.1" type="System" version="1">
	<PeriodicBoxVectors>
		<A x="2" y="0" z="0"/>
		<B x="0" y="2" z="0"/>
		<C x="0" y="0" z="2"/>
	</PeriodicBoxVectors>
	<Particles>
		<Particle mass="12"/>
		<Particle mass="12"/>
		<Particle mass="12"/>
		<Particle mass="12"/>
		<Particle mass="12"/>
		<Particle mass="12"/>
		<Particle mass="12"/>
		<Particle mass="12"/>
		<Particle mass="12"/>
		<Particle mass="12"/>
		<Particle mass="12"/>
		<Particle mass="12"/>
	</Particles>
	<Constraints/>
	<Forces>
		<Force forceGroup="0" name="HarmonicBondForce" type="HarmonicBondForce" usesPeriodic="0" version="2">
			<Bonds>
				<Bond d=".15" k="199999.9939106714" p1="0" p2="1"/>
				<Bond d=".15" k="199999.9939106714" p1="3" p2="4"/>
				<Bond d=".15" k="199999.9939106714" p1="6" p2="7"/>
				<Bond d=".15" k="199999.9939106714" p1="9" p2="10"/>
				<Bond d=".16" k="250000.014634375" p1="2" p2="3"/>
				<Bond d=".16" k="250000.014634375" p1="5" p2="6"/>
				<Bond d=".16" k="250000.014634375" p1="8" p2="9"/>
				<Bond d=".14" k="299999.9950920511" p1="1" p2="2"/>
				<Bond d=".14" k="299999.9950920511" p1="4" p2="5"/>
				<Bond d=".14" k="299999.9950920511" p1="7" p2="8"/>
				<Bond d=".14" k="299999.9950920511" p1="10" p2="11"/>
			</Bonds>
		</Force>
		<Force forceGroup="0" name="HarmonicAngleForce" type="HarmonicAngleForce" usesPeriodic="0" version="2">
			<Angles>
				<Angle a="1.9" k="399.99999312113914" p1="0" p2="1" p3="2"/>
				<Angle a="2" k="500.0000059938495" p1="1" p2="2" p3="3"/>
				<Angle a="2.1" k="700.0000020790434" p1="2" p2="3" p3="4"/>
				<Angle a="1.9" k="399.99999312113914" p1="3" p2="4" p3="5"/>
				<Angle a="2" k="500.0000059938495" p1="4" p2="5" p3="6"/>
				<Angle a="2.1" k="700.0000020790434" p1="5" p2="6" p3="7"/>
				<Angle a="1.9" k="399.99999312113914" p1="6" p2="7" p3="8"/>
				<Angle a="2" k="500.0000059938495" p1="7" p2="8" p3="9"/>
				<Angle a="2.1" k="700.0000020790434" p1="8" p2="9" p3="10"/>
				<Angle a="1.9" k="399.99999312113914" p1="9" p2="10" p3="11"/>
			</Angles>
		</Force>
		<Force forceGroup="0" name="PeriodicTorsionForce" type="PeriodicTorsionForce" usesPeriodic="0" version="2">
			<Torsions>
				<Torsion k="2" p1="0" p2="1" p3="2" p4="3" periodicity="1" phase=".5"/>
				<Torsion k="4" p1="1" p2="2" p3="3" p4="4" periodicity="2" phase="3"/>
				<Torsion k="1" p1="2" p2="3" p3="4" p4="5" periodicity="3" phase="1"/>
				<Torsion k="2" p1="3" p2="4" p3="5" p4="6" periodicity="1" phase=".5"/>
				<Torsion k="4" p1="4" p2="5" p3="6" p4="7" periodicity="2" phase="3"/>
				<Torsion k="1" p1="5" p2="6" p3="7" p4="8" periodicity="3" phase="1"/>
				<Torsion k="2" p1="6" p2="7" p3="8" p4="9" periodicity="1" phase=".5"/>
				<Torsion k="4" p1="7" p2="8" p3="9" p4="10" periodicity="2" phase="3"/>
				<Torsion k="1" p1="8" p2="9" p3="10" p4="11" periodicity="3" phase="1"/>
			</Torsions>
		</Force>
		<Force alpha="0" cutoff="1" dispersionCorrection="1" ewaldTolerance=".0005" exceptionsUsePeriodic="0" forceGroup="0" includeDirectSpace="1" ljAlpha="0" ljnx="0" ljny="0" ljnz="0" method="0" name="NonbondedForce" nx="0" ny="0" nz="0" recipForceGroup="-1" rfDielectric="78.3" switchingDistance="-1" type="NonbondedForce" useSwitchingFunction="0" version="4">
			<GlobalParameters/>
			<ParticleOffsets/>
			<ExceptionOffsets/>
			<Particles>
				<Particle eps=".5" q=".25" sig=".3"/>
				<Particle eps=".8" q="-.375" sig=".25"/>
				<Particle eps="0" q=".125" sig="1"/>
				<Particle eps=".5" q=".25" sig=".3"/>
				<Particle eps=".8" q="-.375" sig=".25"/>
				<Particle eps="0" q=".125" sig="1"/>
				<Particle eps=".5" q=".25" sig=".3"/>
				<Particle eps=".8" q="-.375" sig=".25"/>
				<Particle eps="0" q=".125" sig="1"/>
				<Particle eps=".5" q=".25" sig=".3"/>
				<Particle eps=".8" q="-.375" sig=".25"/>
				<Particle eps="0" q=".125" sig="1"/>
			</Particles>
			<Exceptions>
				<Exception eps="0" p1="0" p2="1" q="0" sig="1"/>
				<Exception eps="0" p1="0" p2="2" q="0" sig="1"/>
				<Exception eps="0" p1="1" p2="2" q="0" sig="1"/>
				<Exception eps=".25" p1="0" p2="3" q=".05" sig=".3"/>
				<Exception eps="0" p1="1" p2="3" q="0" sig="1"/>
				<Exception eps="0" p1="2" p2="3" q="0" sig="1"/>
				<Exception eps=".4" p1="1" p2="4" q=".11250000000000002" sig=".25"/>
				<Exception eps="0" p1="2" p2="4" q="0" sig="1"/>
				<Exception eps="0" p1="3" p2="4" q="0" sig="1"/>
				<Exception eps="0" p1="2" p2="5" q=".0125" sig="1"/>
				<Exception eps="0" p1="3" p2="5" q="0" sig="1"/>
				<Exception eps="0" p1="4" p2="5" q="0" sig="1"/>
				<Exception eps=".25" p1="3" p2="6" q=".05" sig=".3"/>
				<Exception eps="0" p1="4" p2="6" q="0" sig="1"/>
				<Exception eps="0" p1="5" p2="6" q="0" sig="1"/>
				<Exception eps=".4" p1="4" p2="7" q=".11250000000000002" sig=".25"/>
				<Exception eps="0" p1="5" p2="7" q="0" sig="1"/>
				<Exception eps="0" p1="6" p2="7" q="0" sig="1"/>
				<Exception eps="0" p1="5" p2="8" q=".0125" sig="1"/>
				<Exception eps="0" p1="6" p2="8" q="0" sig="1"/>
				<Exception eps="0" p1="7" p2="8" q="0" sig="1"/>
				<Exception eps=".25" p1="6" p2="9" q=".05" sig=".3"/>
				<Exception eps="0" p1="7" p2="9" q="0" sig="1"/>
				<Exception eps="0" p1="8" p2="9" q="0" sig="1"/>
				<Exception eps=".4" p1="7" p2="10" q=".11250000000000002" sig=".25"/>
				<Exception eps="0" p1="8" p2="10" q="0" sig="1"/>
				<Exception eps="0" p1="9" p2="10" q="0" sig="1"/>
				<Exception eps="0" p1="8" p2="11" q=".0125" sig="1"/>
				<Exception eps="0" p1="9" p2="11" q="0" sig="1"/>
				<Exception eps="0" p1="10" p2="11" q="0" sig="1"/>
			</Exceptions>
		</Force>
		<Force cutoff="1" forceGroup="0" method="0" name="GBSAOBCForce" soluteDielectric="1" solventDielectric="78.3" surfaceAreaEnergy="2.25936" type="GBSAOBCForce" version="2">
			<Particles>
				<Particle q=".25" r=".17" scale=".72"/>
				<Particle q="-.375" r=".15" scale=".8"/>
				<Particle q=".125" r=".12" scale=".85"/>
				<Particle q=".25" r=".17" scale=".72"/>
				<Particle q="-.375" r=".15" scale=".8"/>
				<Particle q=".125" r=".12" scale=".85"/>
				<Particle q=".25" r=".17" scale=".72"/>
				<Particle q="-.375" r=".15" scale=".8"/>
				<Particle q=".125" r=".12" scale=".85"/>
				<Particle q=".25" r=".17" scale=".72"/>
				<Particle q="-.375" r=".15" scale=".8"/>
				<Particle q=".125" r=".12" scale=".85"/>
			</Particles>
		</Force>
	</Forces>
</System>
